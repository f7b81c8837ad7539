"""Compute a matrix in memory, in tiles of a given size."""

import numpy as np

from warpmill.core.options import ComputeOptions
from warpmill.execution.options import RunOptions
from warpmill.formats.readers.in_memory import collect_sequences, collect_series
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.runner import run_job
from warpmill.methods.registry import METRIC_SPECS


def compute_tiled_matrix(
    kind, query, reference=None, *, tile_size, block_size=None, pruning="auto", device="auto", **options
):
    """Return the result of the metric `kind` for `query` and `reference`, computed in tiles of `tile_size`."""
    collect_records = collect_series if METRIC_SPECS[kind].record_kind == "series" else collect_sequences
    inputs = {"query": InputSource(value=collect_records(query, "query"))}
    if reference is not None:
        inputs["reference"] = InputSource(value=collect_records(reference, "reference"))
    compute = ComputeOptions.parse_values({"device": device, "workers": options.pop("workers", None)})
    run_options = RunOptions(compute, tile_size=tile_size, block_size=block_size, pruning=pruning)
    return run_job(JobRequest(kind, options, inputs), run_options)


def assert_pruned_equals_dense(kind, query, reference=None, *, tile_size=None, **options):
    """Assert that the pruning stage and the dense kernel give identical neighbours or pairs, and return them."""
    expected = compute_tiled_matrix(kind, query, reference, tile_size=None, pruning="never", **options)
    actual = compute_tiled_matrix(kind, query, reference, tile_size=tile_size, pruning="always", **options)
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)
    return actual
