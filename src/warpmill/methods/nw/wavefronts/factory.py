"""Create the wavefront solver of a metric. This module is importable without Numba."""

from typing import TYPE_CHECKING

from warpmill.drivers.base import Device
from warpmill.methods.nw.similar.solver import PairSolver
from warpmill.methods.nw.wavefronts.penalties import derive_penalties

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric


def create_solver(metric: "NwMetric", device: Device, thread_count: int) -> PairSolver | None:
    """Create a solver on `thread_count` cores of `device`, or return None if wavefronts cannot compute `metric`."""
    penalties = derive_penalties(metric)
    if penalties is None:
        return None
    from warpmill.methods.nw.wavefronts.solver import WavefrontSolver

    return WavefrontSolver(metric, penalties, device, thread_count)
