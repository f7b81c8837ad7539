"""The counter-based random number generator."""

import json
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from scipy import stats

import warpmill
from tests.reference import CASES_DIRECTORY
from warpmill import WarpmillError, random

CASES = json.loads((CASES_DIRECTORY / "threefry.json").read_text())
DRAW_FUNCTIONS = {
    "float32": partial(random.uniform, low=-3, high=7.1),
    "float64": partial(random.uniform, low=0.1, high=0.3, dtype=float),
    "normal": random.normal,
    "32_bit_span": partial(random.integers, low=-5, high=3 * 2**30),
    "64_bit_span": partial(random.integers, low=-(2**63), high=2**62),
    "full_span": partial(random.integers, low=-(2**63), high=2**63),
}
SEED = 2**40 + 3
STREAM = 9
SAMPLE_COUNT = 200_000
MIN_P_VALUE = 0.001


def copy_to_host(array):
    return array.get() if hasattr(array, "get") else array


def compute_stream_words(word_count, attempt=0):
    """Return the first `word_count` raw words of the stream of SEED and STREAM."""
    counters = np.arange(word_count // 4)[:, None] * [1, 0, 0, 0]
    return warpmill.random.threefry(counters, [SEED % 2**32, SEED >> 32, STREAM, attempt]).ravel().tolist()


def test_threefry_matches_known_answer_vectors(device):
    for case in CASES:
        block = copy_to_host(random.threefry(case["counter"], case["key"], case["rounds"], device=device))
        assert block.dtype == np.uint32
        assert block.tolist() == case["output"]


def test_uniform_scales_the_top_24_bits_of_each_word(device):
    expected = [np.float32(float(Fraction(word >> 8, 2**24) * 7 - 3)) for word in compute_stream_words(400)]
    assert copy_to_host(random.uniform(400, -3, 4, seed=SEED, stream=STREAM, device=device)).tolist() == expected


def test_integers_use_the_first_attempt_that_is_not_rejected(device):
    span = 3 * 2**30
    rejection_threshold = 2**32 % span
    words_by_attempt = [compute_stream_words(400, attempt) for attempt in range(20)]
    expected = []
    for candidate_words in zip(*words_by_attempt, strict=True):
        accepted_word = next(word for word in candidate_words if word * span % 2**32 >= rejection_threshold)
        expected.append(accepted_word * span >> 32)
    assert copy_to_host(random.integers(400, 0, span, seed=SEED, stream=STREAM, device=device)).tolist() == expected


@pytest.mark.parametrize("distribution", DRAW_FUNCTIONS)
@pytest.mark.parametrize("offset", [0, 2**34 - 77])
def test_values_are_independent_of_chunking_and_device(distribution, offset, device):
    draw_values = DRAW_FUNCTIONS[distribution]
    tolerance = 1e-6 if distribution == "normal" else 0
    expected = draw_values(300_001, seed=5, offset=offset, workers=1)
    for start, shape in ((0, 300_001), (3, (7, 11)), (70, 0), (262_143, (2, 3, 5))):
        chunk = copy_to_host(draw_values(shape, seed=5, offset=offset + start, device=device))
        assert chunk.shape == np.empty(shape).shape
        np.testing.assert_allclose(chunk.ravel() - expected[start : start + chunk.size], 0, atol=tolerance)


def test_offsets_seeds_and_streams_produce_distinct_values(device):
    argument_sets = [{"offset": offset} for offset in (0, 2**16, 2**18, 2**32, 2**34, 2**63)]
    argument_sets += [{"seed": 2**32}, {"seed": 1}, {"stream": 1}]
    values = [copy_to_host(DRAW_FUNCTIONS["full_span"](64, device=device, **arguments)) for arguments in argument_sets]
    assert len(np.unique(values)) == 64 * len(argument_sets)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_uniform_passes_kolmogorov_smirnov_test(dtype, device):
    values = copy_to_host(random.uniform(SAMPLE_COUNT, 2, 5, dtype=dtype, seed=1, device=device))
    assert stats.kstest(values, "uniform", (2, 3)).pvalue > MIN_P_VALUE


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_normal_passes_kolmogorov_smirnov_test_and_is_uncorrelated(dtype, device):
    values = copy_to_host(random.normal(SAMPLE_COUNT, 1, 2, dtype=dtype, seed=1, device=device))
    assert stats.kstest((values - 1) / 2, "norm").pvalue > MIN_P_VALUE
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.01


@pytest.mark.parametrize(("span", "bin_count"), [(7, 7), (1000, 1000), (3 * 2**30, 3), (3 * 2**61, 3)])
def test_integers_pass_chi_squared_test(span, bin_count, device):
    values = copy_to_host(random.integers(SAMPLE_COUNT, 0, span, seed=1, device=device))
    assert stats.chisquare(np.bincount(values // (span // bin_count), minlength=bin_count)).pvalue > MIN_P_VALUE
    assert stats.chisquare(np.bincount(values % bin_count, minlength=bin_count)).pvalue > MIN_P_VALUE


def test_uniform_never_rounds_up_to_high(device):
    values = copy_to_host(random.uniform(1000, 2**24 - 2, 2**24, device=device))
    assert set(values.tolist()) == {2**24 - 2, 2**24 - 1}


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (partial(random.uniform, 1, 1, 1), "low must be less than high"),
        (partial(random.uniform, 1, -3e38, 3e38), "must be finite in float32"),
        (partial(random.normal, 1, 0, -1), "deviation must not be negative"),
        (partial(random.integers, 1, 3, 3), "high must be an integer from 4"),
        (partial(random.uniform, -1), "shape must be an integer from 0"),
        (partial(random.uniform, 1, seed=-1), "seed must be an integer from 0"),
        (partial(random.uniform, 1, dtype="int32"), "dtype must be float32 or float64"),
        (partial(random.uniform, 1, device="auto"), "device must be cpu or gpu"),
        (partial(random.threefry, [0, 0, 0], [0, 0, 0, 0]), "counter must have shape"),
        (partial(random.threefry, [0, 0, 0, 2**32], [0, 0, 0, 0]), "counter must contain integers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_argument_raises_descriptive_error(invalid_call, message):
    with pytest.raises(WarpmillError, match=message):
        invalid_call()
