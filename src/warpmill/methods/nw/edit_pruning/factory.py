"""Create the pruner of edit distances. This module imports neither Numba nor CuPy."""

from typing import TYPE_CHECKING

from warpmill.core.options import DeviceName
from warpmill.drivers.base import Device, DriverTuning
from warpmill.methods.nw.edit_pruning.base import SearchKernels
from warpmill.methods.pruner import Pruner

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric

# The time to load and index a record, and that of a pair in the dense kernel without its cells, in dense cells.
_RECORD_LOAD_CELLS = 50_000
_SYMBOL_LOAD_CELLS = 1000
_DENSE_PAIR_CELLS = 350


def estimate_load_cost(metric: "NwMetric", mean_length: float) -> float | None:
    """Return `Metric.estimate_pruner_load_cost` of `metric` for `mean_length`."""
    return (_RECORD_LOAD_CELLS + _SYMBOL_LOAD_CELLS * mean_length) / (_DENSE_PAIR_CELLS + mean_length**2)


def create_pruner(metric: "NwMetric", device: DeviceName, thread_count: int, tuning: DriverTuning) -> Pruner:
    """Create the pruner of `metric`. The other parameters are those of `Metric.create_pruner`."""
    from warpmill.methods.nw.edit_pruning.distances import DistanceKernel
    from warpmill.methods.nw.edit_pruning.pruner import EditPruner

    metric_kernel = metric.create_kernel(device, thread_count, tuning)
    search_kernels = _create_search_kernels(device, metric_kernel.device, thread_count)
    return EditPruner(metric, DistanceKernel(search_kernels, metric_kernel))


def _create_search_kernels(device_name: DeviceName, device: Device, thread_count: int) -> SearchKernels:
    """Create the kernels of `device`, whose name is `device_name`. The imports are deferred, as CuPy is optional."""
    if device_name == "gpu":
        from warpmill.methods.nw.edit_pruning.gpu import GpuSearchKernels

        return GpuSearchKernels(device)
    from warpmill.methods.nw.edit_pruning.cpu import CpuSearchKernels

    return CpuSearchKernels(device, thread_count)
