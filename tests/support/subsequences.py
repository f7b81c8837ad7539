"""Run a subsequence search with a given tile length, and compare it with the reference."""

import numpy as np

from tests.reference import subsequences as reference
from warpmill.core.options import ComputeOptions
from warpmill.execution.options import RunOptions
from warpmill.formats.readers.in_memory import collect_series
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.runner import run_job


def run_search(queries, recordings, device="cpu", tile_size=None, **options):
    """Return the table of the lists `queries` and `recordings` on `device`, with `tile_size` and `options`."""
    series = {"queries": queries, "recordings": recordings}
    inputs = {role: InputSource(value=collect_series(value, role, -1)) for role, value in series.items()}
    run_options = RunOptions(ComputeOptions.parse_values({"device": device}), tile_size=tile_size)
    return run_job(JobRequest("search", {"normalize": "none", **options}, inputs), run_options)


def assert_matches_reference(table, queries, recordings, **options):
    """Check that `table` has the reference's hits of `queries` in `recordings` with `options`."""
    expected = [
        (str(index), str(recording), rank, start, end, cost)
        for index, query in enumerate(queries)
        for rank, (recording, start, end, cost) in enumerate(
            reference.search_subsequences(query, recordings, **options), 1
        )
    ]
    assert [row[:-1] for row in table.itertuples(index=False)] == [row[:-1] for row in expected]
    np.testing.assert_allclose(table.distance**2, [row[-1] for row in expected], rtol=1e-5, atol=1e-9)
