"""The stretches that can still be among the hits of a query of fixed length."""

import threading

import numpy as np

from warpmill.drivers.cpu.scalars import compile_kernel

_CANDIDATE_DTYPE = np.dtype([("cost", np.float64), ("start", np.int64)])


class CandidatePool:
    """The `candidates` for `hit_count` hits of `length` samples, by cost and then by start. Threads share it.

    No stretch whose cost exceeds `limit` can be a hit.
    """

    def __init__(self, length: int, hit_count: int) -> None:
        self.length = length
        self.candidates = np.empty(0, _CANDIDATE_DTYPE)
        self.limit = np.inf
        self.searched_group_count = 0
        self._hit_count = hit_count
        self._lock = threading.Lock()

    def add_results(self, costs: np.ndarray, starts: np.ndarray, group_count: int) -> None:
        """Add the stretches at `starts` with `costs`, which remain of `group_count` groups."""
        candidates = np.empty(len(costs), _CANDIDATE_DTYPE)
        candidates["cost"] = costs
        candidates["start"] = starts
        self.add_candidates(candidates)
        self.searched_group_count += group_count

    def add_candidates(self, new_candidates: np.ndarray) -> None:
        """Add `new_candidates`, and remove the candidates that can no longer be hits."""
        if not len(new_candidates):
            return
        separation = 2 * self.length - 1
        max_count = 2 * separation * self._hit_count  # This many distinct starts include enough separated ones.
        with self._lock:
            candidates = np.concatenate([self.candidates, new_candidates])
            _, unique_indices = np.unique(candidates["start"], return_index=True)  # A task may run twice.
            costs = candidates["cost"][unique_indices]
            if len(costs) > max_count:
                unique_indices = unique_indices[costs <= np.partition(costs, max_count)[max_count]]
            candidates = candidates[unique_indices[np.argsort(candidates["cost"][unique_indices], kind="stable")]]
            indices = select_separated_candidates(candidates, separation, self._hit_count)
            if len(indices) == self._hit_count:
                candidates = candidates[: indices[-1] + 1].copy()
                self.limit = float(candidates["cost"][-1])
            self.candidates = candidates

    def list_candidates(self, start: int, stop: int) -> np.ndarray:
        """Return the candidates whose starts are from `start` to `stop`."""
        candidates = self.candidates
        return candidates[(start <= candidates["start"]) & (candidates["start"] < stop)]


def parse_candidates(content: bytes, query_count: int) -> list[np.ndarray]:
    """Return the candidates of each of `query_count` queries in the checkpoint `content`."""
    counts = np.frombuffer(content, np.int64, query_count)
    return np.split(np.frombuffer(content, _CANDIDATE_DTYPE, offset=counts.nbytes), counts.cumsum()[:-1])


def select_separated_candidates(candidates: np.ndarray, separation: int, max_count: int) -> np.ndarray:
    """Return the indices of up to `max_count` `candidates`, each at least `separation` from those selected before."""
    order = np.argsort(candidates["start"])
    sorted_indices = np.empty_like(order)
    sorted_indices[order] = np.arange(len(order))
    is_selected = np.ones(len(order), bool)
    _deselect_neighbors(candidates["start"][order], order, sorted_indices, separation, is_selected)
    return np.flatnonzero(is_selected)[:max_count]


@compile_kernel
def _deselect_neighbors(
    sorted_starts: np.ndarray, order: np.ndarray, sorted_indices: np.ndarray, separation: int, is_selected: np.ndarray
) -> None:
    """Clear `is_selected` for each candidate that is closer than `separation` to an earlier selected one.

    `order` sorts the candidates into `sorted_starts`, and `sorted_indices` is its inverse.
    """
    for index in range(len(order)):
        if not is_selected[index]:
            continue
        start = sorted_starts[sorted_indices[index]]
        for direction in (-1, 1):
            neighbor = sorted_indices[index] + direction
            while 0 <= neighbor < len(order) and abs(sorted_starts[neighbor] - start) < separation:
                is_selected[order[neighbor]] = False
                neighbor += direction
