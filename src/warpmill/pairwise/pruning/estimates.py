"""Estimate from a sample of queries how much work pruning leaves."""

from warpmill.pairwise.batch_cache import BatchCache
from warpmill.pairwise.plan import TilePlan
from warpmill.pairwise.pruning.search import BudgetExceeded
from warpmill.pairwise.pruning.stage import PruningStage

_MAX_SAMPLE_QUERIES = 64
_MAX_SAMPLE_SECONDS = 3.0  # The time of the dense kernel for the sample on one core, which bounds the search.
_MIN_DENSE_SECONDS = 10.0  # A shorter job is not worth a sample.


def estimate_work_fraction(plan: TilePlan) -> float:
    """Return the fraction of the dense kernel's time that `plan` takes. The sample is searched on one CPU core."""
    lengths = [records.lengths for records in plan.collections]
    cell_rate = plan.metric.get_cell_rate("cpu")
    total_seconds = plan.metric.estimate_work(*lengths) / cell_rate
    if not plan.is_prunable or total_seconds < _MIN_DENSE_SECONDS:
        return 1.0
    grid = plan.grid
    tile = grid.list_row_tiles(0, upper_triangle=False)[(grid.count_chunks(1) - 1) // 2]
    columns = grid.get_record_range(1, tile.column)
    tile_work = plan.metric.estimate_work(lengths[0][: grid.tile_size], lengths[-1][columns.start : columns.stop])
    query_seconds = tile_work / cell_rate / grid.chunk_shape[0]
    if not 0 < query_seconds <= _MAX_SAMPLE_SECONDS:
        return 1.0
    stage = PruningStage(plan.reducer, BatchCache(plan.collections), "cpu", thread_count=1, is_forced=False)
    try:
        return stage.probe_tile(tile, min(int(_MAX_SAMPLE_SECONDS / query_seconds), _MAX_SAMPLE_QUERIES))
    except BudgetExceeded:
        return 1.0
