"""Create the pruner of identities and distances. This module imports neither Numba nor CuPy."""

from typing import TYPE_CHECKING

from warpmill.core.options import DeviceName
from warpmill.drivers.base import DriverTuning
from warpmill.methods.pruner import Pruner

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric

# The dense kernel's cells that take as long as indexing one symbol of one strand, and as setting up one record.
_LOAD_CELLS_PER_SYMBOL = 100
_LOAD_CELLS_PER_RECORD = 1000


def estimate_load_cost(metric: "NwMetric", mean_length: float) -> float | None:
    """Return the cost of loading a record of `mean_length` into the pruner of `metric`, or None if it has no bound.

    Outside global mode, an alignment of one symbol has identity 1 unless `min_overlap` is positive.
    """
    if metric.options.mode != "global" and metric.options.min_overlap == 0:
        return None
    return (_LOAD_CELLS_PER_SYMBOL * mean_length + _LOAD_CELLS_PER_RECORD) / max(mean_length, 1) ** 2


def create_pruner(metric: "NwMetric", device: DeviceName, thread_count: int, tuning: DriverTuning) -> Pruner:
    """Create the pruner of `metric`, with the other parameters of `Metric.create_kernel`."""
    from warpmill.methods.nw.identity_pruning.pruner import IdentityPruner

    return IdentityPruner(metric, device, thread_count, tuning)
