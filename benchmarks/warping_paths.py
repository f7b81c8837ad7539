"""Time `consensus` and `dtw_path`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

import warpmill
from benchmarks.inputs import generate_collection, generate_series
from benchmarks.reporting import Row
from benchmarks.timing import measure_seconds
from warpmill.core.options import DeviceName

_CBF_CLASS_COUNT = 3  # The generator cycles through its classes.
_ROUND_COUNT = 10
_CONSENSUS_REPEAT_COUNT = 15
_WARM_UP_LENGTH = 9


def measure_paths(device: DeviceName, data_directory: Path | None) -> Iterator[Row]:
    """Time `consensus` and `dtw_path` on `device`, and yield the rows of the `cpu-paths` or `gpu-paths` group."""
    yield _measure_consensus(device)
    yield _measure_long_path(device)


def _measure_consensus(device: DeviceName) -> Row:
    records = generate_collection({"generate": "cbf", "count": 600, "length": 500})
    members = np.array(list(records), float)[::_CBF_CLASS_COUNT]
    distances = cast(np.ndarray, warpmill.dtw_matrix(members, device=device))
    medoid_index = distances.sum(axis=1).argmin()
    clusters = pd.DataFrame({"cluster": 1, "is_medoid": np.arange(len(members)) == medoid_index})
    compute_consensus = partial(warpmill.consensus, members, clusters, rounds=_ROUND_COUNT, device=device)
    seconds = measure_seconds(compute_consensus, _CONSENSUS_REPEAT_COUNT)
    peer = ""
    if device == "cpu":
        peer_seconds = _measure_tslearn_seconds(members, members[medoid_index])
        peer = f"tslearn {peer_seconds:.1f} s, or {peer_seconds / seconds:.0f}x as long"
    return "consensus of 200 x 500, 10 rounds from the medoid", f"{seconds:.3f} s", peer


def _measure_tslearn_seconds(members: np.ndarray, medoid: np.ndarray) -> float:
    from tslearn.barycenters import dtw_barycenter_averaging

    return measure_seconds(
        lambda: dtw_barycenter_averaging(members, init_barycenter=medoid.copy(), max_iter=_ROUND_COUNT, tol=0)
    )


def _measure_long_path(device: DeviceName) -> Row:
    query, reference = generate_series([200_000] * 2)
    # A short pair compiles the kernels, in the precision that dtype auto selects for the long pair.
    warpmill.dtw_path(query[:_WARM_UP_LENGTH], reference[:_WARM_UP_LENGTH], dtype="float64", device=device)
    seconds = measure_seconds(partial(warpmill.dtw_path, query, reference, device=device), 1, warm_up=False)
    return "dtw_path, 200,000 x 200,000", f"{seconds:.1f} s"
