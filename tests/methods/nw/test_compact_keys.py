"""Identities in cells that are narrower than their keys, at the highest scores that each cell format represents."""

from bisect import bisect_left
from functools import cache
from itertools import product

import numpy as np
import pytest

from tests.methods.nw.test_kernel import AFFINE_SCORING, PROTEIN_REFERENCE_OPTIONS, SYMBOL_POOLS
from tests.reference import nw as reference_nw
from tests.support.drivers import DRIVER_TUNINGS
from tests.support.sequences import generate_related_sequences
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.nw.compact_keys import CompactKeyArithmetic
from warpmill.methods.nw.metric import NwMetric
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.nw.scoring import create_scoring, resolve_options

MAX_LENGTH = 256  # The kernel does not round this length up, so its radixes have no slack.
MAX_SCALE = 10**12
STRIP_WIDTH = 64  # No strip whose cells are relative to its corner is wider.
ALL_CELL_DTYPES = ["int16", "int32", "float64", "int64"]
OPTION_SETS = {
    "linear_overlap": {"alphabet": "dna", "mode": "overlap"},
    "linear_global": {"alphabet": "dna", "mode": "global"},
    "affine_global": {"alphabet": "dna", "mode": "global", "both_strands": True, **AFFINE_SCORING},
    "protein_overlap": {"alphabet": "protein", "mode": "overlap"},
    "local": {"alphabet": "dna", "mode": "local"},
}


def create_scaled_metric(option_set, scale=1):
    """Return the metric of `option_set` with every score and cost multiplied by `scale`, which preserves distances."""
    options = resolve_options(NwOptions(**OPTION_SETS[option_set]), OPTION_SETS[option_set]["alphabet"])
    scoring = create_scoring(options)
    scaled_scoring = scoring._replace(
        scores=scoring.scores * scale, gap_open=scoring.gap_open * scale, gap_extend=scoring.gap_extend * scale
    )
    return NwMetric(options, scaled_scoring, MAX_LENGTH)


def create_arithmetic(option_set, scale=1, length=MAX_LENGTH):
    metric = create_scaled_metric(option_set, scale)
    return CompactKeyArithmetic(metric.scoring, metric.options.mode, length, length)


def find_max_scale(option_set, cell_dtype, block_size):
    """Return the highest scale of `option_set` at which differences of `cell_dtype` represent `block_size` columns."""

    def is_too_high(scale):
        arithmetic = create_arithmetic(option_set, scale)
        if arithmetic.can_represent_keys(cell_dtype):
            return False
        dtype = arithmetic.select_difference_dtype([cell_dtype])
        return dtype is None or not arithmetic.can_represent_block(dtype, block_size)

    return bisect_left(range(MAX_SCALE), True, lo=1, key=is_too_high) - 1


@cache
def generate_case(option_set):
    """Return sequences with extreme scores, ties, long indels and short overlaps, and their expected distances."""
    options = dict(OPTION_SETS[option_set])
    alphabet = options.pop("alphabet")
    if alphabet == "protein":
        options |= PROTEIN_REFERENCE_OPTIONS
    sequences = generate_related_sequences(0, [0, 1, 2, 3, 47, 49, 97, 255, 256], SYMBOL_POOLS[alphabet])
    longest_sequence = sequences[-1]
    sequences += [
        longest_sequence[100:] + longest_sequence[:100],
        longest_sequence[:60] + longest_sequence[-60:],
        longest_sequence[-9:] + "C" * 50,
        longest_sequence[:80] + "X" * 100 + longest_sequence[-70:],
    ]
    best_symbol = "W" if alphabet == "protein" else "A"
    patterns = (best_symbol, "C", "X", best_symbol + "C", best_symbol + "CC", best_symbol + "GG", best_symbol + "X")
    sequences += [(pattern * MAX_LENGTH)[:MAX_LENGTH] for pattern in patterns]
    return sequences, reference_nw.compute_matrix(sequences, **options)


def assert_differences_match_reference(device, driver, option_set, cell_dtype, block_size):
    """Compare the distances of `option_set` with the reference, at the scale that `find_max_scale` returns."""
    scale = find_max_scale(option_set, cell_dtype, block_size)
    assert create_arithmetic(option_set, scale).select_difference_dtype([cell_dtype]) is not None
    sequences, expected = generate_case(option_set)
    metric = create_scaled_metric(option_set, scale)
    kernel = metric.create_dense_kernel(device, 1, DRIVER_TUNINGS[driver], cell_dtypes=[cell_dtype])
    with kernel.device.open_session():
        query, reference = (kernel.load_batch(create_sequence_collection(sequences)) for _ in range(2))
        np.testing.assert_array_equal(kernel.device.to_host(kernel.compute_matrix(query)), expected)
        np.testing.assert_array_equal(kernel.device.to_host(kernel.compute_matrix(query, reference)), expected)


@pytest.mark.parametrize(
    ("option_set", "block_size"),
    [*product(["linear_overlap", "affine_global"], [1, STRIP_WIDTH]), ("protein_overlap", 1)],
)
@pytest.mark.parametrize("driver", ["many", "long"])
def test_32_bit_differences_match_reference(device, driver, option_set, block_size):
    assert_differences_match_reference(device, driver, option_set, "int32", block_size)


@pytest.mark.parametrize(("option_set", "cell_dtype"), [("linear_global", "float64"), ("protein_overlap", "int64")])
def test_64_bit_differences_match_reference(device, option_set, cell_dtype):
    assert_differences_match_reference(device, "mixed", option_set, cell_dtype, block_size=1)


@pytest.mark.parametrize(
    ("option_set", "length", "expected_dtype"),
    [
        ("linear_overlap", 256, None),
        ("linear_overlap", 1536, "uint32"),
        ("linear_overlap", 30_720, "uint32"),
        ("linear_overlap", 32_768, None),
        ("linear_overlap", 1_300_000, "float64"),
        ("linear_overlap", 10**7, None),
        ("linear_global", 26_624, "uint32"),
        ("affine_global", 15_360, "int32"),
        ("protein_overlap", 6144, "int32"),
        ("local", 1536, None),
    ],
)
def test_differences_are_selected_only_if_narrower_than_keys(option_set, length, expected_dtype):
    assert create_arithmetic(option_set, length=length).select_difference_dtype(ALL_CELL_DTYPES) == expected_dtype
