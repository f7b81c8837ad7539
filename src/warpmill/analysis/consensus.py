"""The consensus series of each cluster, by DTW barycentre averaging (Petitjean et al. 2011).

In an open mode every member is aligned in full, and only the ends of the consensus are open. The members that supplied
the first and the last sample of the initial consensus stay anchored there, so the consensus keeps spanning them.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from warpmill.analysis.options import ConsensusOptions
from warpmill.analysis.scaffold import Scaffold, build_scaffolds
from warpmill.core.arrays import compute_offsets, compute_short_digest
from warpmill.core.collection import Collection
from warpmill.core.errors import format_count
from warpmill.core.options import DeviceOptions
from warpmill.drivers.cpu.scalars import compile_kernel
from warpmill.execution.hardware import Hardware, select_hardware
from warpmill.methods.elastic.dtw import create_path_metric
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.paths import OPEN_ROWS, WarpingPaths, compute_open_paths, compute_paths
from warpmill.pairwise.computation import compute_in_memory

log = logging.getLogger(__name__)

PATH_CELL_COST = 50  # Run time of one DP cell with traceback, relative to one DP cell without traceback.
_TYPICAL_ROUND_COUNT = 10
_NO_MEMBER = -1  # No member is anchored at an end of a specified start.
# The DTW mode for each combination of (open start, open end).
_MODES = {(False, False): "global", (True, False): "open_start", (False, True): "open_end", (True, True): "open"}


class Consensus(NamedTuple):
    """The consensus of one cluster.

    Attributes
    ----------
    cluster : str
        Name of the cluster.
    series : numpy.ndarray
        Consensus series, of shape (positions,) or (positions, channels).
    members : list of str
        Ids of the members.
    costs : list of float
        Sum of the members' squared distances, initially and after each round.
    stopped : str
        "converged", "oscillating" or "at the round limit".
    paths : list of numpy.ndarray
        For each member, rows of (position in `series`, sample index in the member).
    coverage : numpy.ndarray
        Number of members aligned to each position.
    spread : numpy.ndarray
        Population standard deviation of the samples aligned to each position, shaped like `series`. It is NaN where
        `coverage` is 0.
    """

    cluster: str
    series: np.ndarray
    members: list[str]
    costs: list[float]
    stopped: str
    paths: list[np.ndarray]
    coverage: np.ndarray
    spread: np.ndarray


def compute_consensus(
    series: Collection,
    cluster_names: Sequence[str],
    medoid_flags: Sequence[bool],
    dtw_options: DtwOptions,
    options: ConsensusOptions,
    device_options: DeviceOptions,
    core_count: int | None = None,
    start: Collection | None = None,
) -> list[Consensus]:
    """Return the consensus of each cluster of `series`, in order of first occurrence in `cluster_names`.

    `cluster_names` and `medoid_flags` have an item for each record of `series`. `start` has the initial consensus of
    each cluster, in that order.
    """
    dtype = "float64" if dtw_options.dtype == "auto" else dtw_options.dtype
    metric = create_path_metric(dtw_options.model_copy(update={"dtype": dtype}), series)
    encoded_series = metric.encode_series(series)
    cluster_rows: dict[str, list[int]] = {}
    for row, name in enumerate(cluster_names):
        cluster_rows.setdefault(name, []).append(row)

    if start is None:
        seed_rows = [
            _select_seed_row(series, encoded_series.lengths, rows, medoid_flags, dtw_options, device_options)
            for rows in cluster_rows.values()
        ]
        initial_series = encoded_series.take_records(np.array(seed_rows))
    else:
        initial_series = create_path_metric(metric.options, start, quiet=True).encode_series(start)
    member_sample_counts = [encoded_series.lengths[rows].sum(dtype=float) for rows in cluster_rows.values()]
    cell_count = float(np.multiply(options.length or initial_series.lengths, member_sample_counts).sum())
    round_count = min(options.rounds + 1, _TYPICAL_ROUND_COUNT)
    estimate_seconds = metric.create_time_estimator(PATH_CELL_COST * cell_count * round_count)
    hardware = select_hardware(device_options, estimate_seconds, core_count)

    if start is None:
        samples = _split_series(encoded_series)
        clusters = [[samples[row] for row in rows] for rows in cluster_rows.values()]
        seed_members = [rows.index(row) for rows, row in zip(cluster_rows.values(), seed_rows, strict=True)]
        scaffolds = build_scaffolds(clusters, seed_members, dtw_options, hardware)
    else:
        scaffolds = [Scaffold(values, _NO_MEMBER, _NO_MEMBER) for values in _split_series(initial_series)]
    if options.length:
        scaffolds = [
            replace(scaffold, values=_resample_series(scaffold.values, options.length)) for scaffold in scaffolds
        ]
    barycenters = [
        _Barycenter(name, rows, scaffold, dtw_options)
        for (name, rows), scaffold in zip(cluster_rows.items(), scaffolds, strict=True)
    ]
    active_barycenters = barycenters
    while active_barycenters:
        _run_round(active_barycenters, encoded_series, metric.options, options, hardware)
        active_barycenters = [barycenter for barycenter in active_barycenters if not barycenter.stop_reason]
    results = [barycenter.create_result(encoded_series) for barycenter in barycenters]
    for result in results:
        log.info(
            "cluster %s: %s, %s after %s",
            result.cluster,
            format_count(len(result.members), "member"),
            result.stopped,
            format_count(len(result.costs) - 1, "round"),
        )
    return results


def iter_position_rows(results: Sequence[Consensus]) -> tuple[list[str], Iterator[tuple[str | int | float, ...]]]:
    """Return the column names and a row iterator of the per-position coverage and spread of `results`."""
    spread_columns = ["spread"]
    if results and results[0].spread.ndim > 1:
        spread_columns = [f"spread_{channel}" for channel in range(results[0].spread.shape[1])]

    def iter_rows() -> Iterator[tuple[str | int | float, ...]]:
        for result in results:
            spreads = result.spread.reshape(len(result.spread), -1).tolist()
            for position, coverage in enumerate(result.coverage.tolist()):
                yield result.cluster, position, coverage, *spreads[position]

    return ["cluster", "consensus_index", "coverage", *spread_columns], iter_rows()


def average_aligned_samples(
    values: np.ndarray, paths: WarpingPaths, samples: np.ndarray, member_offsets: np.ndarray
) -> np.ndarray:
    """Return `values` with each position replaced by the mean of the `samples` that `paths` align to it.

    `member_offsets` has the first sample of each path's member. A position that every path skips keeps its value.
    """
    sums = np.zeros(values.shape)
    sample_counts = np.zeros((len(values), 1))
    _sum_aligned_samples(samples, member_offsets, paths.cells, paths.offsets, sums, sample_counts)
    return np.divide(sums, sample_counts, out=values.copy(), where=sample_counts > 0)


def _split_series(series: Collection) -> list[np.ndarray]:
    """Return a view of shape (samples, channels) of each of `series`."""
    return np.split(series.values, series.offsets[1:-1])


def _resample_series(values: np.ndarray, length: int) -> np.ndarray:
    """Interpolate each channel of `values` linearly at `length` evenly spaced positions."""
    positions = np.linspace(0, len(values) - 1, length)
    channels = [np.interp(positions, np.arange(len(values)), channel) for channel in values.T]
    return np.stack(channels, axis=1, dtype=values.dtype)


def _select_seed_row(
    series: Collection,
    encoded_lengths: np.ndarray,
    member_rows: list[int],
    medoid_flags: Sequence[bool],
    dtw_options: DtwOptions,
    device_options: DeviceOptions,
) -> int:
    """Return the first of `member_rows` that is set in `medoid_flags`, or else that with the minimum distance sum.

    In an open mode, only the members with the largest of `encoded_lengths` are candidates.
    """
    rows = np.array(member_rows)
    if dtw_options.mode != "global":
        rows = rows[encoded_lengths[rows] == encoded_lengths[rows].max()]
    for row in rows.tolist():
        if medoid_flags[row] or len(rows) == 1:
            return row
    metric = create_path_metric(dtw_options, series, quiet=True)
    matrix = np.asarray(compute_in_memory(metric, [series.take_records(rows)], device_options))
    return int(rows[matrix.sum(axis=1, dtype=float).argmin()])


class _Barycenter:
    """The state of one cluster's iteration. `stop_reason` is empty until it ends."""

    def __init__(self, name: str, rows: list[int], scaffold: Scaffold, dtw_options: DtwOptions) -> None:
        self.name = name
        self.rows = rows
        self.values = np.ascontiguousarray(scaffold.values)
        self.member_modes = [
            _MODES[
                dtw_options.open_start and member != scaffold.start_member,
                dtw_options.open_end and member != scaffold.end_member,
            ]
            for member in range(len(rows))
        ]
        self.stop_reason = ""
        self._costs: list[float] = []
        self._digests = [compute_short_digest(self.values)]

    def update_values(self, paths: WarpingPaths, series: Collection, options: ConsensusOptions) -> None:
        """Replace each position by the mean of the samples that the members' `paths` align to it."""
        self._costs.append(float(paths.costs.sum(dtype=float)))
        # Rounding can raise the cost or make the series cycle, so the result is the series with the lowest cost.
        if self._costs[-1] == min(self._costs):
            self._best_values = self.values
            self._best_paths = paths._replace(cells=paths.cells.copy())
        self.values = average_aligned_samples(self.values, paths, series.values, series.offsets[self.rows])
        digest = compute_short_digest(self.values)
        self.stop_reason = self._find_stop_reason(digest, options)
        self._digests.append(digest)

    def _find_stop_reason(self, digest: str, options: ConsensusOptions) -> str:
        """Return why the iteration ends at the series with `digest`, or an empty string if it continues."""
        cost_change = abs(self._costs[-1] - self._costs[-2]) if len(self._costs) > 1 else np.inf
        if digest == self._digests[-1] or cost_change <= options.tolerance * self._costs[-1]:
            return "converged"
        if digest in self._digests:
            return "oscillating"
        if len(self._costs) > options.rounds:
            return "at the round limit"
        return ""

    def create_result(self, series: Collection) -> Consensus:
        """Return the minimum-cost consensus of the members in `series`, with its paths, coverage and spread."""
        values = self._best_values
        paths = self._best_paths
        coverage = _compute_coverage(paths, len(values))
        spread = _compute_spread(paths, series.values, series.offsets[self.rows], values.shape)
        if values.shape[1] == 1:
            values = values[:, 0]
            spread = spread[:, 0]
        member_ids = [series.ids[row] for row in self.rows]
        member_paths = np.split(paths.cells, paths.offsets[1:-1])
        return Consensus(self.name, values, member_ids, self._costs, self.stop_reason, member_paths, coverage, spread)


def _run_round(
    barycenters: list[_Barycenter],
    series: Collection,
    dtw_options: DtwOptions,
    options: ConsensusOptions,
    hardware: Hardware,
) -> None:
    """Align the members of all `barycenters` in one batch, and update each barycentre."""
    lengths = [len(barycenter.values) for barycenter in barycenters]
    combined_series = Collection(
        np.concatenate([series.values, *(barycenter.values for barycenter in barycenters)]),
        compute_offsets(np.append(series.lengths, lengths)),
        series.ids + [barycenter.name for barycenter in barycenters],
    )
    member_counts = [len(barycenter.rows) for barycenter in barycenters]
    barycenter_rows = np.arange(len(series), len(combined_series)).repeat(member_counts)
    member_rows = np.concatenate([barycenter.rows for barycenter in barycenters])
    if dtw_options.mode == "global":
        paths = compute_paths(
            combined_series, barycenter_rows, member_rows, dtw_options, hardware.device, hardware.worker_count
        )
    else:
        modes = np.concatenate([barycenter.member_modes for barycenter in barycenters])
        paths = _align_in_modes(combined_series, barycenter_rows, member_rows, modes, hardware)
    for barycenter, start in zip(barycenters, compute_offsets(member_counts)[:-1], strict=True):
        stop = start + len(barycenter.rows)
        offsets = paths.offsets[start : stop + 1]
        cells = paths.cells[offsets[0] : offsets[-1]]
        barycenter.update_values(WarpingPaths(paths.costs[start:stop], cells, offsets - offsets[0]), series, options)


def _align_in_modes(
    series: Collection, barycenter_rows: np.ndarray, member_rows: np.ndarray, modes: np.ndarray, hardware: Hardware
) -> WarpingPaths:
    """Compute the warping paths between `barycenter_rows` and `member_rows` of `series`.

    Each member is aligned in full. `modes` specifies the open ends of the barycentre of each pair.
    """
    costs = np.empty(len(modes), series.values.dtype)
    pair_cells: dict[int, np.ndarray] = {}
    for mode in np.unique(modes).tolist():
        pairs = np.flatnonzero(modes == mode)
        paths = compute_open_paths(
            series,
            barycenter_rows[pairs],
            member_rows[pairs],
            np.full(len(pairs), OPEN_ROWS),
            DtwOptions.parse_values({"mode": mode}),
            hardware.device,
            hardware.worker_count,
        )
        costs[pairs] = paths.costs
        pair_cells.update(zip(pairs.tolist(), np.split(paths.cells, paths.offsets[1:-1]), strict=True))
    cells = [pair_cells[pair] for pair in range(len(modes))]
    return WarpingPaths(costs, np.concatenate(cells), compute_offsets([len(path) for path in cells]))


def _compute_coverage(paths: WarpingPaths, position_count: int) -> np.ndarray:
    """Count the `paths` that cover each of `position_count` positions. A path covers a contiguous interval."""
    starts = paths.cells[paths.offsets[:-1], 0]
    stops = paths.cells[paths.offsets[1:] - 1, 0] + 1
    coverage_deltas = np.bincount(starts, minlength=position_count + 1) - np.bincount(
        stops, minlength=position_count + 1
    )
    return coverage_deltas[:-1].cumsum()


def _compute_spread(
    paths: WarpingPaths, samples: np.ndarray, member_offsets: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Return the standard deviation of the `samples` that `paths` align to each position and channel of `shape`."""
    sums = np.zeros(shape)
    sample_counts = np.zeros((shape[0], 1))
    _sum_aligned_samples(samples, member_offsets, paths.cells, paths.offsets, sums, sample_counts)
    sample_counts[sample_counts == 0] = np.nan
    squared_deviations = np.zeros(shape)
    means = sums / sample_counts
    _sum_squared_deviations(samples, member_offsets, paths.cells, paths.offsets, means, squared_deviations)
    return np.sqrt(squared_deviations / sample_counts)


@compile_kernel
def _sum_aligned_samples(
    samples: np.ndarray,
    member_offsets: np.ndarray,
    cells: np.ndarray,
    path_offsets: np.ndarray,
    sums: np.ndarray,
    sample_counts: np.ndarray,
) -> None:
    """Accumulate the `samples` that `cells` aligns to each position into `sums` and `sample_counts`."""
    for member in range(len(member_offsets)):
        for cell in range(path_offsets[member], path_offsets[member + 1]):
            position = cells[cell, 0]
            sample_index = member_offsets[member] + cells[cell, 1]
            sample_counts[position, 0] += 1
            for channel in range(samples.shape[1]):
                sums[position, channel] += samples[sample_index, channel]


@compile_kernel
def _sum_squared_deviations(
    samples: np.ndarray,
    member_offsets: np.ndarray,
    cells: np.ndarray,
    path_offsets: np.ndarray,
    means: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Accumulate into `sums` the squared deviations from `means` of the `samples` aligned to each position."""
    for member in range(len(member_offsets)):
        for cell in range(path_offsets[member], path_offsets[member + 1]):
            position = cells[cell, 0]
            sample_index = member_offsets[member] + cells[cell, 1]
            for channel in range(samples.shape[1]):
                deviation = samples[sample_index, channel] - means[position, channel]
                sums[position, channel] += deviation * deviation
