"""k-medoids clustering by eager swaps (FasterPAM, Schubert and Rousseeuw 2021), from seeded initial medoids."""

import numpy as np

from warpmill.analysis.distances import STEP_ENTRY_COUNT
from warpmill.core.jit import compile_cached
from warpmill.methods.random.streams import draw_uniform

_RESTART_COUNT = 8
_MAX_RESTART_RECORD_COUNT = 3000  # Above this record count, k-medoids runs once, without restarts.
# A swap must reduce the total distance by the fraction _MIN_RELATIVE_GAIN, so that rounding errors cannot cause cycles.
_MIN_RELATIVE_GAIN = 1e-12


def cluster_by_medoids(matrix: np.ndarray, cluster_count: int, step_entry_count: int = STEP_ENTRY_COUNT) -> np.ndarray:
    """Partition the records of `matrix` into `cluster_count` clusters, and return each record's cluster index.

    The result is a local optimum: no single medoid swap reduces the total distance.
    """
    if cluster_count == 1:
        return np.zeros(len(matrix), int)
    run_count = _RESTART_COUNT if len(matrix) <= _MAX_RESTART_RECORD_COUNT else 1
    solutions = [
        _optimize_medoids(matrix, _sample_initial_medoids(matrix, variates), step_entry_count)
        for variates in draw_uniform((run_count, cluster_count), dtype=float)
    ]
    _, labels = min(solutions, key=lambda solution: solution[0])
    return labels


def _sample_initial_medoids(matrix: np.ndarray, variates: np.ndarray) -> np.ndarray:
    """Sample a medoid for each of the uniform `variates`, in proportion to its distance from the previous medoids."""
    medoids: list[int] = []
    nearest_distances = np.full(len(matrix), np.inf)
    is_available = np.ones(len(matrix), bool)
    for variate in variates:
        weights = nearest_distances if medoids and nearest_distances.any() else is_available
        cumulative_weights = weights.cumsum()
        medoid = int(np.searchsorted(cumulative_weights, variate * cumulative_weights[-1], "right"))
        medoids.append(medoid)
        nearest_distances = np.minimum(nearest_distances, matrix[medoid])
        is_available[medoid] = False
    return np.array(medoids)


def _optimize_medoids(matrix: np.ndarray, medoids: np.ndarray, step_entry_count: int) -> tuple[float, np.ndarray]:
    """Swap `medoids` in place until convergence on `matrix`, and return the total distance and the labels."""
    record_count = len(matrix)
    # Row 0 describes each record's nearest medoid, and row 1 its second-nearest.
    nearest_clusters = np.zeros((2, record_count), np.int64)
    nearest_distances = np.empty((2, record_count))
    step_record_count = max(step_entry_count // len(medoids), 1)
    for start in range(0, record_count, step_record_count):
        stop = min(start + step_record_count, record_count)
        _assign_records(matrix, medoids, nearest_clusters, nearest_distances, start, stop)
    min_gain = _MIN_RELATIVE_GAIN * _sum_sequentially(nearest_distances[0])
    progress = np.zeros(2, np.int64)
    while progress[1] < record_count:
        _swap_medoids(matrix, medoids, nearest_clusters, nearest_distances, min_gain, progress, step_entry_count)
    return _sum_sequentially(nearest_distances[0]), nearest_clusters[0]


def _sum_sequentially(values: np.ndarray) -> float:
    """Sum `values` from left to right, so that rounding, which breaks ties between runs, is CPU-independent."""
    return float(values.cumsum()[-1])


@compile_cached(nogil=True)
def _assign_records(
    matrix: np.ndarray,
    medoids: np.ndarray,
    nearest_clusters: np.ndarray,
    nearest_distances: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Update `nearest_clusters` and `nearest_distances` with the two nearest `medoids` of each record.

    Only records `start` to `stop` are updated. A medoid is assigned to its own cluster, even in a tie.
    """
    for record in range(start, stop):
        nearest_distances[0, record] = np.inf
        nearest_distances[1, record] = np.inf
        for cluster, medoid in enumerate(medoids):
            distance = matrix[medoid, record]
            if distance < nearest_distances[0, record] or medoid == record:
                nearest_clusters[1, record] = nearest_clusters[0, record]
                nearest_distances[1, record] = nearest_distances[0, record]
                nearest_clusters[0, record] = cluster
                nearest_distances[0, record] = distance
            elif distance < nearest_distances[1, record]:
                nearest_clusters[1, record] = cluster
                nearest_distances[1, record] = distance


@compile_cached(nogil=True)
def _swap_medoids(
    matrix: np.ndarray,
    medoids: np.ndarray,
    nearest_clusters: np.ndarray,
    nearest_distances: np.ndarray,
    min_gain: float,
    progress: np.ndarray,
    step_entry_count: int,
) -> None:
    """Evaluate records in cyclic order as replacements for `medoids`, reading about `step_entry_count` entries.

    A swap is applied if it reduces the total distance by more than `min_gain`. `progress` stores the last candidate and
    the number of candidates since the last swap between calls.
    """
    record_count = len(matrix)
    candidate = progress[0]
    rejected_count = progress[1]
    entry_count = 0
    while rejected_count < record_count and entry_count < step_entry_count:
        candidate = (candidate + 1) % record_count
        rejected_count += 1
        entry_count += record_count
        # A swap changes the total distance by shared_change plus the removal loss of the replaced medoid.
        shared_change = 0.0
        removal_losses = np.zeros(len(medoids))
        for record in range(record_count):
            distance = matrix[candidate, record]
            if distance < nearest_distances[0, record]:
                shared_change += distance - nearest_distances[0, record]
            else:
                loss = min(distance, nearest_distances[1, record]) - nearest_distances[0, record]
                removal_losses[nearest_clusters[0, record]] += loss
        cluster = removal_losses.argmin()
        if removal_losses[cluster] + shared_change < -min_gain:
            medoids[cluster] = candidate
            rejected_count = 0
            for record in range(record_count):
                is_medoid_replaced = cluster in (nearest_clusters[0, record], nearest_clusters[1, record])
                if is_medoid_replaced or matrix[candidate, record] <= nearest_distances[1, record]:
                    _assign_records(matrix, medoids, nearest_clusters, nearest_distances, record, record + 1)
                    entry_count += len(medoids)
    progress[0] = candidate
    progress[1] = rejected_count
