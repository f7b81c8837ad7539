"""Assemble the initial consensus of a cluster in an open DTW mode, so that it spans all members.

The scaffold starts as one member. A member that overlaps an open end of the scaffold and continues beyond it
contributes its overhang, until no member does. A DTW path always aligns one of its two series in full, so an overlap
takes two alignments: a prefix of the member locates the start of the overlap in the scaffold, and the scaffold's suffix
from there locates the end of the overlap in the member. The start of the scaffold is extended in reversed time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.core.collection import Collection
from warpmill.execution.hardware import Hardware
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.paths import OPEN_COLUMNS, WarpingPaths, compute_open_paths

# Minimum overlap, as a fraction of the member length and in samples. Shorter overlaps are often spurious matches.
_MIN_OVERLAP_FRACTION = 0.25
_MIN_OVERLAP_LENGTH = 4
# Maximum ratio of an overlap's mean squared error to its variance, which rejects matches between constant regions.
_MAX_UNEXPLAINED_FRACTION = 0.25
# Aligning a member entirely within the scaffold must increase the cost by more than
# mean_error * (_MIN_OVERHANG_ERROR_RATIO * overhang_length + _MIN_EXCESS_ERROR_RATIO).
# The constant term prevents a few noisy samples at the end of a member from extending the scaffold.
_MIN_OVERHANG_ERROR_RATIO = 3
_MIN_EXCESS_ERROR_RATIO = 20
# Slice steps: a scaffold's end is extended in forward time, and its start in reversed time.
_FORWARD = 1
_REVERSE = -1
_BATCH_VALUE_COUNT = 1 << 22


@dataclass
class Scaffold:
    """The samples of an initial consensus, and the indices of the members that supplied its first and last sample."""

    values: np.ndarray
    start_member: int
    end_member: int


class _Candidate(NamedTuple):
    """A member that may extend the scaffold of its cluster in one direction."""

    cluster: int
    member: int
    direction: int


class _Overhang(NamedTuple):
    """The samples of a member beyond the end of a scaffold. A lower `error_ratio` is stronger evidence."""

    error_ratio: float
    candidate: _Candidate
    values: np.ndarray


def build_scaffolds(
    clusters: list[list[np.ndarray]], seed_members: list[int], options: DtwOptions, hardware: Hardware
) -> list[Scaffold]:
    """Build a scaffold per cluster by extending member `seed_members[i]` of `clusters[i]` at the open ends.

    `options` specifies the open ends. Each member has shape (samples, channels).
    """
    scaffolds = [Scaffold(members[seed], seed, seed) for members, seed in zip(clusters, seed_members, strict=True)]
    has_two_open_ends = options.open_start and options.open_end
    directions = []
    if options.open_end:
        directions.append(_FORWARD)
    if options.open_start:
        directions.append(_REVERSE)
    # Each member extends each end at most once, which bounds the number of iterations.
    candidates = [
        _Candidate(cluster, member, direction)
        for cluster, members in enumerate(clusters)
        for member in range(len(members))
        for direction in directions
        if member != seed_members[cluster]
    ]
    while candidates:
        # Select one overhang across both directions, so that a spurious overlap does not precede the true overlap.
        overhangs = _find_best_overhangs(scaffolds, clusters, candidates, has_two_open_ends, hardware)
        for cluster, overhang in overhangs.items():
            _append_overhang(scaffolds[cluster], overhang)
        candidates = [
            candidate
            for candidate in candidates
            if candidate.cluster in overhangs and candidate != overhangs[candidate.cluster].candidate
        ]
    return scaffolds


def _append_overhang(scaffold: Scaffold, overhang: _Overhang) -> None:
    if overhang.candidate.direction == _FORWARD:
        scaffold.values = np.concatenate([scaffold.values, overhang.values])
        scaffold.end_member = overhang.candidate.member
    else:
        scaffold.values = np.concatenate([overhang.values[::-1], scaffold.values])
        scaffold.start_member = overhang.candidate.member


def _find_best_overhangs(
    scaffolds: list[Scaffold],
    clusters: list[list[np.ndarray]],
    candidates: list[_Candidate],
    has_two_open_ends: bool,
    hardware: Hardware,
) -> dict[int, _Overhang]:
    """Return the overhang with the lowest `error_ratio` among `candidates`, keyed by cluster index."""
    best_overhangs: dict[int, _Overhang] = {}
    # Each alignment has a copy of its scaffold, so batch_size bounds the memory usage.
    batch_size = max(_BATCH_VALUE_COUNT // max(scaffold.values.size for scaffold in scaffolds), 1)
    for batch in batched(candidates, batch_size):
        for overhang in _iter_overhangs(scaffolds, clusters, batch, has_two_open_ends, hardware):
            best_overhang = best_overhangs.get(overhang.candidate.cluster)
            if best_overhang is None or overhang.error_ratio < best_overhang.error_ratio:
                best_overhangs[overhang.candidate.cluster] = overhang
    return best_overhangs


def _iter_overhangs(
    scaffolds: list[Scaffold],
    clusters: list[list[np.ndarray]],
    candidates: Sequence[_Candidate],
    has_two_open_ends: bool,
    hardware: Hardware,
) -> Iterator[_Overhang]:
    """Align `candidates` with their `scaffolds`, and yield each overhang that passes `_is_overhang_supported`."""
    members = [clusters[cluster][member][::direction] for cluster, member, direction in candidates]
    targets = [scaffolds[cluster].values[::direction] for cluster, _, direction in candidates]
    contained_costs = _align_pairs(members, targets, "open" if has_two_open_ends else "open_end", hardware).costs
    if has_two_open_ends:
        prefixes = [member[: _compute_min_overlap(member)] for member in members]
        prefix_paths = _align_pairs(prefixes, targets, "open", hardware)
        overlap_starts = prefix_paths.cells[prefix_paths.offsets[:-1], 1]
        targets = [target[start:] for target, start in zip(targets, overlap_starts, strict=True)]
    overlap_paths = _align_pairs(targets, members, "open_end", hardware)
    overlap_lengths = overlap_paths.cells[overlap_paths.offsets[1:] - 1, 1] + 1
    for index, candidate in enumerate(candidates):
        overlap, overhang = np.split(members[index], [overlap_lengths[index]])
        if not len(overhang) or len(overlap) < _compute_min_overlap(members[index]):
            continue
        overlap_cost = float(overlap_paths.costs[index])
        contained_cost = float(contained_costs[index])
        if not _is_overhang_supported(overlap, len(overhang), overlap_cost, contained_cost):
            continue
        error_ratio = (overlap_cost / len(overlap)) / (contained_cost / len(members[index]))
        yield _Overhang(error_ratio, candidate, overhang)


def _compute_min_overlap(member: np.ndarray) -> int:
    return max(int(_MIN_OVERLAP_FRACTION * len(member)), _MIN_OVERLAP_LENGTH)


def _is_overhang_supported(
    overlap: np.ndarray, overhang_length: int, overlap_cost: float, contained_cost: float
) -> bool:
    """Return whether `contained_cost - overlap_cost` exceeds the minimum for `overhang_length` samples.

    The mean error of `overlap` must also be below `_MAX_UNEXPLAINED_FRACTION` of its variance.
    """
    mean_error = overlap_cost / len(overlap)
    min_excess_cost = mean_error * (_MIN_OVERHANG_ERROR_RATIO * overhang_length + _MIN_EXCESS_ERROR_RATIO)
    if contained_cost - overlap_cost <= min_excess_cost:
        return False
    return bool(mean_error < _MAX_UNEXPLAINED_FRACTION * overlap.var(axis=0, dtype=float).sum())


def _align_pairs(queries: list[np.ndarray], targets: list[np.ndarray], mode: str, hardware: Hardware) -> WarpingPaths:
    """Align each of `queries` in full with the corresponding item of `targets`, whose open ends `mode` specifies."""
    pair_count = len(queries)
    series = queries + targets
    collection = Collection(np.concatenate(series), compute_offsets(list(map(len, series))), [""] * len(series))
    return compute_open_paths(
        collection,
        np.arange(pair_count),
        np.arange(pair_count, len(series)),
        np.full(pair_count, OPEN_COLUMNS),
        DtwOptions.parse_values({"mode": mode}),
        hardware.device,
        hardware.worker_count,
    )
