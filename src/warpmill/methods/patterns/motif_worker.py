"""Extend motifs by one letter, and compute the supports and flags of the results.

Every motif that contains a motif P can be reached from P by adding one letter at a time: in place of a wildcard, or
within `max_gap` of an end. So the supports in those columns decide whether P is closed or maximal.

Two shortcuts apply if only closed or maximal motifs are kept. Both rest on a conserved column, whose letter can be
added to P and to every extension of P without a change of support:

- If a wildcard or a column to the left is conserved, no extension of P is closed, so P is pruned. The letter on the
  left may exceed `max_length`, so that column is used only without this limit.
- If the next columns to the right are conserved, their letters are appended at once.
"""

from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray, expand_counts
from warpmill.core.options import DeviceName
from warpmill.methods.patterns.miner import Level, RecordClasses
from warpmill.methods.patterns.motif_domains import DeviceText, MotifDomains
from warpmill.methods.patterns.motif_text import EncodedText, Motifs, create_device
from warpmill.methods.patterns.motif_trie import MotifSearch, build_trie


class MotifParameters(NamedTuple):
    """The resolved options and sizes that a `MotifWorker` requires."""

    code_count: int
    min_support: int
    max_gap: int
    max_length: int | None  # None also if no record is longer
    is_pruned: bool  # Motifs that are not closed may be omitted.
    lists_records: bool
    positions_per_task: int


class MotifTask(NamedTuple):
    """Prefixes, each a motif followed by 0 to `max_gap` wildcards, which are to be extended by one letter."""

    prefixes: Motifs
    letter_masks: np.ndarray  # (prefix,): bit c is set if the code c is to be appended
    domain_sizes: np.ndarray
    positions: np.ndarray | None  # their concatenated domains, or None if the worker must search the text for them
    returns_domains: bool


class MotifWorker:
    """Run motif tasks on `device`, for `text` with the record `classes`."""

    def __init__(
        self,
        text: EncodedText,
        classes: RecordClasses,
        parameters: MotifParameters,
        device: DeviceName,
        thread_count: int,
    ) -> None:
        self._classes = classes
        self._parameters = parameters
        self._max_length = parameters.max_length or len(text.codes)
        self._device = create_device(device)
        self._text = DeviceText(text, parameters.code_count, self._device, parameters.positions_per_task)

    def __call__(self, task: MotifTask, seconds: float | None) -> Level:
        """Return the frequent extensions of the prefixes of `task`. Tasks are short, so `seconds` is ignored."""
        with self._device.open_session():
            domains, prefix_rows = self._extend_prefixes(task)
            rows = np.flatnonzero(domains.supports >= self._parameters.min_support)
            motifs = task.prefixes.select_rows(prefix_rows[rows])
            motifs = motifs._replace(starts=domains.first_positions[rows], lengths=motifs.lengths + 1)
            if self._parameters.is_pruned:
                retained_indices = np.flatnonzero(~self._find_prunable_motifs(domains, rows, motifs))
                rows = rows[retained_indices]
                motifs = motifs.select_rows(retained_indices)
                run_lengths = domains.measure_conserved_runs(rows, motifs.lengths, self._max_length - motifs.lengths)
                motifs = motifs._replace(lengths=motifs.lengths + run_lengths)
            return self._create_level(domains, rows, motifs, returns_domains=task.returns_domains)

    def cancel(self) -> None:
        """Stop the running tasks."""
        self._device.cancelled = True

    def _extend_prefixes(self, task: MotifTask) -> tuple[MotifDomains, np.ndarray]:
        """Return the domains of the extensions of the prefixes of `task`, and the prefix index of each."""
        xp = self._device.xp
        positions = self._search_prefixes(task.prefixes) if task.positions is None else xp.asarray(task.positions)
        prefix_rows, _ = expand_counts(xp.asarray(task.domain_sizes), xp)
        codes = self._text.codes.take(positions + xp.asarray(task.prefixes.lengths).take(prefix_rows))
        indices = xp.flatnonzero(((xp.asarray(task.letter_masks).take(prefix_rows) >> codes) & 1).astype(bool))
        # The occurrences are sorted by (prefix, position), so a stable sort by code leaves each domain ascending.
        indices = indices.take(xp.argsort(codes.take(indices), kind="stable"))
        codes = codes.take(indices)
        prefix_rows = prefix_rows.take(indices)
        start_mask = xp.ones(len(indices), bool)
        start_mask[1:] = (prefix_rows[1:] != prefix_rows[:-1]) | (codes[1:] != codes[:-1])
        domains = MotifDomains(self._text, positions.take(indices).astype(np.int64), start_mask)
        return domains, self._device.to_host(prefix_rows.take(xp.flatnonzero(start_mask)))

    def _search_prefixes(self, prefixes: Motifs) -> DeviceArray:
        """Return the concatenated domains of `prefixes`."""
        xp = self._device.xp
        text = self._text
        trie = build_trie(prefixes.extract_codes(text.host_text.codes), prefixes.lengths, text.code_count)
        occurrences = MotifSearch(trie, self._device, text.batch_size).find_occurrences(text.codes)
        keys = xp.concatenate([rows * len(text.codes) + starts for rows, starts in occurrences])
        return xp.sort(keys) % len(text.codes)

    def _find_prunable_motifs(self, domains: MotifDomains, rows: np.ndarray, motifs: Motifs) -> np.ndarray:
        """Return the mask of the `motifs`, which are `rows` of `domains`, that have no closed extension."""
        columns = [(motifs.list_wildcard_rows(), motifs.wildcard_offsets)]
        if self._parameters.max_length is None:
            indices = np.arange(len(rows))
            columns += [(indices, np.full(len(rows), -1 - gap)) for gap in range(self._parameters.max_gap + 1)]
        prunable_mask = np.zeros(len(rows), bool)
        for indices, offsets in columns:
            limits = (~prunable_mask[indices]).astype(np.int64)
            prunable_mask[indices[domains.measure_conserved_runs(rows[indices], offsets, limits) > 0]] = True
        return prunable_mask

    def _scan_columns(self, domains: MotifDomains, rows: np.ndarray, motifs: Motifs) -> tuple[np.ndarray, np.ndarray]:
        """Return the largest support of a motif with one more letter than each of `motifs`, and their `letter_masks`.

        `motifs` are `rows` of `domains`.
        """
        gap_count = self._parameters.max_gap + 1
        child_supports = np.zeros(len(rows), np.int64)
        letter_masks = np.zeros((len(rows), gap_count), np.uint32)
        code_bits = 1 << np.arange(self._text.code_count)[:, None]
        valid_gap_counts = np.minimum(self._max_length - motifs.lengths, gap_count)
        flag_columns = []
        for width in np.unique(valid_gap_counts[valid_gap_counts > 0]).tolist():
            indices = np.flatnonzero(valid_gap_counts == width)
            flag_columns.append((indices, np.full(len(indices), -width), width))
            for batch, gap, counts in domains.count_letter_supports(rows[indices], motifs.lengths[indices], width):
                np.maximum.at(child_supports, indices[batch], counts.max(axis=0))
                letter_masks[indices[batch], gap] = (code_bits * (counts >= self._parameters.min_support)).sum(axis=0)
        flag_columns.append((motifs.list_wildcard_rows(), motifs.wildcard_offsets, 1))
        for all_indices, all_offsets, width in flag_columns:
            # The remaining columns cannot change the flags of a motif that is already not closed.
            closed_mask = child_supports[all_indices] < domains.supports[rows[all_indices]]
            indices = all_indices[closed_mask]
            for batch, _, counts in domains.count_letter_supports(rows[indices], all_offsets[closed_mask], width):
                np.maximum.at(child_supports, indices[batch], counts.max(axis=0))
        return child_supports, letter_masks

    def _create_level(self, domains: MotifDomains, rows: np.ndarray, motifs: Motifs, *, returns_domains: bool) -> Level:
        """Return the level of `motifs`, which are `rows` of `domains`. It has their domains if `returns_domains`."""
        child_supports, letter_masks = self._scan_columns(domains, rows, motifs)
        supports = domains.supports[rows]
        extensible_mask = letter_masks.any(axis=1)
        level = {
            "starts": motifs.starts,
            "lengths": motifs.lengths,
            "wildcard_counts": np.diff(motifs.wildcard_bounds),
            "wildcard_offsets": motifs.wildcard_offsets,
            "letter_masks": letter_masks,
            "support": supports,
            "class_support": supports[:, None],
            "closed": child_supports < supports,
            "maximal": child_supports < self._parameters.min_support,
            "domain_sizes": domains.sizes[rows] * extensible_mask,
            "domains": domains.gather_positions(rows[extensible_mask & returns_domains]),
        }
        class_count = self._classes.class_count
        if class_count > 1:
            record_classes = self._classes.codes[domains.gather_records(rows)]
            bins = np.repeat(np.arange(len(rows)) * class_count, supports) + record_classes
            level["class_support"] = np.bincount(bins, minlength=len(rows) * class_count).reshape(-1, class_count)
        if self._parameters.lists_records:
            level["record_indices"] = domains.gather_records(rows)
        return level
