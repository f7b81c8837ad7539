"""Assemble the pruner of a metric on a device. The imports are deferred, because Numba and CuPy load slowly."""

from warpmill.core.options import DeviceName
from warpmill.methods.elastic.metric import SeriesMetric
from warpmill.methods.elastic.pruning.base import GROUP_SIZE, RECORD_ALIGNMENT, PrunerTuning
from warpmill.methods.elastic.pruning.pruner import SeriesPruner

# The references of a block stay in a CPU's L2 or L3 cache, or in a GPU's L2 cache, while its pairs are computed.
DEFAULT_TUNINGS = {
    "cpu": PrunerTuning(
        min_block_records=512,
        max_block_records=4096,
        max_block_values=1 << 21,
        max_task_values=1 << 18,
        max_batch_pairs=1 << 20,
        slice_alignment=GROUP_SIZE,
    ),
    "gpu": PrunerTuning(
        min_block_records=8192,
        max_block_records=32768,
        max_block_values=1 << 23,
        max_task_values=1 << 23,
        max_batch_pairs=1 << 25,
        slice_alignment=RECORD_ALIGNMENT,
    ),
}


def create_series_pruner(
    metric: SeriesMetric, device: DeviceName, thread_count: int, tuning: PrunerTuning
) -> SeriesPruner:
    """Create the pruner of `metric` with `tuning`, on `device`: the current GPU, or `thread_count` CPU cores."""
    spec = metric.describe_recurrence()
    min_length = metric.extent.min_length + metric.leading_sample_count
    max_length = metric.extent.max_length + metric.leading_sample_count
    if device == "gpu":
        from warpmill.methods.elastic.pruning.filter_gpu import GpuSeriesFilter
        from warpmill.methods.elastic.pruning.pairs_gpu import GpuPairKernel

        return SeriesPruner(metric, GpuSeriesFilter(), GpuPairKernel(spec, min_length, max_length), tuning)

    from warpmill.methods.elastic.pruning.filter_cpu import CpuSeriesFilter
    from warpmill.methods.elastic.pruning.pairs_cpu import CpuPairKernel

    pair_kernel = CpuPairKernel(spec, max_length, thread_count)
    return SeriesPruner(metric, CpuSeriesFilter(pair_kernel.device, thread_count), pair_kernel, tuning)
