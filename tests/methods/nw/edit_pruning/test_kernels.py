"""Compare the list kernels of the edit pruner with the dense kernel."""

import numpy as np
import pytest

from tests.support.edit_pruning import (
    AMINO_ACIDS,
    collect_sequences,
    compute_dense_distances,
    create_edit_metric,
    create_search_kernels,
    generate_variants,
)
from tests.support.similar_sequences import generate_similar_sequences
from warpmill.drivers.gpu.build import compile_source
from warpmill.methods.nw.edit_pruning.base import MAX_BAND_CUTOFF, MAX_TRANSITION_CUTOFF
from warpmill.methods.pruner import Limits, PairList

CUTOFFS = (0, 1, 2, 3, 9, 63, 64, 65, MAX_TRANSITION_CUTOFF)
CASES = {
    "word_boundaries": (generate_variants(1, 40, [0, 1, 8, 63, 64, 128, 193], "ACGTN"), {}),
    "long_indels_and_rotations": (generate_similar_sequences(2, 20, 400), {}),
    "low_complexity": (generate_variants(3, 20, [150, 160], "AAAAAAAT", max_edit_count=40), {}),
    "both_strands": (generate_variants(4, 20, [70, 130], max_edit_count=20, both_strands=True), {"both_strands": True}),
    "protein": (generate_variants(5, 20, [90], AMINO_ACIDS + "XB", max_edit_count=60), {"alphabet": "protein"}),
}


def list_all_pairs(record_count, xp):
    return PairList(*(xp.asarray(indices.ravel()) for indices in np.indices((record_count,) * 2, np.int32)))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("method_name", "cutoffs"), [("compute_transitions", CUTOFFS), ("compute_bands", (*CUTOFFS, MAX_BAND_CUTOFF))]
)
def test_list_kernel_equals_dense_kernel_up_to_the_cutoff(device, case, method_name, cutoffs):
    sequences, options = CASES[case]
    metric = create_edit_metric(sequences, **options)
    expected = compute_dense_distances(metric, device, sequences, sequences).ravel()
    pruner = metric.create_pruner(device, 1)
    batch = pruner.load_batch(collect_sequences(sequences))
    pairs = list_all_pairs(len(sequences), pruner.device.xp)
    compute_distances = getattr(create_search_kernels(device, pruner.device), method_name)
    for cutoff in cutoffs:
        actual = pruner.device.to_host(compute_distances(batch, batch, *pairs, cutoff))
        np.testing.assert_array_equal(actual, np.minimum(expected, cutoff + 1), strict=True)


@pytest.mark.parametrize("limit", [-np.inf, 0, 2.5, 40, 300, MAX_BAND_CUTOFF + 1, np.inf])
def test_compute_pairs_is_exact_within_the_limit_and_exceeds_it_otherwise(device, limit):
    sequences = ["", *generate_variants(6, 4, [1600, 1700]), *generate_variants(7, 4, [1600], max_edit_count=300)]
    metric = create_edit_metric(sequences)
    expected = compute_dense_distances(metric, device, sequences, sequences).ravel()
    pruner = metric.create_pruner(device, 1)
    xp = pruner.device.xp
    batch = pruner.load_batch(collect_sequences(sequences))
    limits = Limits(xp.full(len(sequences), -np.inf), xp.full(len(sequences), float(limit)))
    actual = pruner.device.to_host(pruner.compute_pairs(batch, batch, list_all_pairs(len(sequences), xp), limits))
    is_required = expected <= limit
    np.testing.assert_array_equal(actual[is_required], expected[is_required], strict=True)
    assert (actual[~is_required] > limit).all()


@pytest.mark.parametrize("architecture", [75, 90])
def test_gpu_kernels_compile(architecture):
    pytest.importorskip("cuda.core")
    assert compile_source('#include "edit_search.cuh"', architecture).startswith(b"\x7fELF")
