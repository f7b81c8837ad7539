"""Mine frequent contiguous substrings, whose support is the number of records that contain them.

The text is encoded as in `motif_text`. The domain of a pattern is the ascending list of text positions at which it
starts. A pattern grows to the left: grouping its positions by the preceding symbol gives the domains of its children,
as in one pass of a radix sort. This takes only bulk array operations, so NumPy and CuPy run the same code.

Besides the keys of every `Level`, a level has `first_symbols` and, if occurrences are requested, `record_indices`: the
concatenated lists of the records that contain each pattern. A pattern is its first symbol followed by its suffix
parent, so its text is not stored.
"""

import json
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warpmill.core import alphabets
from warpmill.core.arrays import DeviceArray, compute_offsets
from warpmill.core.arrow import encode_strings, wrap_numbers, wrap_strings
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.options import DeviceName
from warpmill.methods.patterns.miner import (
    NO_PARENT,
    Level,
    Miner,
    MiningTuning,
    RecordClasses,
    create_empty_supports,
    encode_classes,
    partition_by_cost,
)
from warpmill.methods.patterns.motif_text import (
    BYTE_VALUE_COUNT,
    NO_LETTER,
    check_strands,
    concatenate_records,
    create_device,
    encode_records,
    list_symbols,
)
from warpmill.methods.patterns.options import PatternOptions

# The columns of `parents`.
_SUFFIX_PARENT = 0  # The pattern without its first symbol.
_PREFIX_PARENT = 1  # The pattern without its last symbol.
_PARENT_COLUMN_COUNT = 2

_SECONDS_PER_SYMBOL = {"cpu": 5e-7, "gpu": 5e-8}


class SubstringTask(NamedTuple):
    """Consecutive patterns of a level, which are to be extended."""

    positions: np.ndarray  # their concatenated domains
    domain_sizes: np.ndarray


class SubstringResult(NamedTuple):
    """The frequent children of the patterns of a task, sorted by first symbol and then by suffix parent."""

    first_symbols: np.ndarray
    suffix_parents: np.ndarray  # indices among the patterns of the task
    class_supports: np.ndarray  # (child, class)
    domain_sizes: np.ndarray
    positions: np.ndarray  # their concatenated domains


class SubstringContext(NamedTuple):
    """The state with which the calling process locates the parents of a `SubstringResult` in the previous level."""

    first_pattern: int  # the index of the first pattern of the task
    prefix_parents: np.ndarray  # of each pattern of the previous level
    sorted_keys: np.ndarray  # the result of `_compute_pattern_keys` for those patterns, in ascending order
    pattern_indices: np.ndarray  # the pattern of each of `sorted_keys`


class SubstringWorker:
    """Extend patterns in `text` on `device`. `record_by_position` has the record of each position of `text`."""

    def __init__(
        self,
        text: np.ndarray,
        record_by_position: np.ndarray,
        classes: RecordClasses,
        min_support: int,
        device: DeviceName,
        thread_count: int,
    ) -> None:
        self._min_support = min_support
        self._class_count = classes.class_count
        self._device = create_device(device)
        xp = self._device.xp
        with self._device.open_session():
            self._text = xp.asarray(text)
            self._record_by_position = xp.asarray(record_by_position)
            self._record_classes = xp.asarray(classes.codes)

    def __call__(self, task: SubstringTask, seconds: float | None) -> SubstringResult:
        """Return the frequent children of the patterns of `task`. Tasks are short, so `seconds` is ignored."""
        xp = self._device.xp
        with self._device.open_session():
            positions, symbols, parents = self._extend_occurrences(task)
            # Each run of equal (symbol, parent) is the domain of one child.
            child_start_mask = xp.ones(len(positions), bool)
            child_start_mask[1:] = (parents[1:] != parents[:-1]) | (symbols[1:] != symbols[:-1])
            child_starts = xp.flatnonzero(child_start_mask)
            child_indices = child_start_mask.cumsum(dtype=np.int64) - 1
            class_supports = self._count_records(positions, child_indices, child_start_mask, len(child_starts))
            domain_sizes = xp.diff(xp.concatenate([child_starts, xp.asarray([len(positions)])]))
            keep_mask = class_supports.sum(axis=1) >= self._min_support
            copy_to_host = self._device.to_host
            return SubstringResult(
                first_symbols=copy_to_host(symbols[child_starts][keep_mask]),
                suffix_parents=copy_to_host(parents[child_starts][keep_mask]),
                class_supports=copy_to_host(class_supports[keep_mask]),
                domain_sizes=copy_to_host(domain_sizes[keep_mask]),
                positions=copy_to_host(positions[keep_mask[child_indices]]),
            )

    def cancel(self) -> None:
        """Ignore the cancellation request, because `positions_per_task` bounds the run time of a task."""

    def _extend_occurrences(self, task: SubstringTask) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        """Return the position, first symbol and parent of each occurrence in `task`, extended by one to the left.

        The result is sorted by (symbol, parent, position). A stable sort by symbol suffices for that, because `task`
        is sorted by (parent, position).
        """
        xp = self._device.xp
        positions = xp.asarray(task.positions) - 1
        parent_increments = xp.zeros(len(positions), np.int32)
        parent_increments[xp.asarray(task.domain_sizes.cumsum()[:-1])] = 1
        parents = parent_increments.cumsum(dtype=np.int32)
        symbols = self._text.take(positions)
        # CuPy takes seconds to compile `count_nonzero` for each array size, so `flatnonzero` is used instead.
        separator_count = len(xp.flatnonzero(symbols == NO_LETTER))
        order = xp.argsort(symbols, kind="stable")[separator_count:]  # NO_LETTER sorts first.
        return positions.take(order), symbols.take(order), parents.take(order)

    def _count_records(
        self, positions: DeviceArray, child_indices: DeviceArray, child_start_mask: DeviceArray, child_count: int
    ) -> DeviceArray:
        """Return the number of distinct records among the `positions` of each child, by (child, class)."""
        xp = self._device.xp
        records = self._record_by_position.take(positions)
        first_in_record_mask = child_start_mask.copy()
        first_in_record_mask[1:] |= records[1:] != records[:-1]
        bin_indices = child_indices
        if self._class_count > 1:
            bin_indices = child_indices * self._class_count + self._record_classes.take(records)
        # CuPy takes seconds to compile `bincount` for each array size, so `add.at` is used instead.
        record_counts = xp.zeros(child_count * self._class_count, np.int32)
        xp.add.at(record_counts, bin_indices[first_in_record_mask], np.int32(1))
        return record_counts.astype(np.int64).reshape(child_count, self._class_count)


class SubstringMiner(Miner[SubstringContext | None, SubstringTask, SubstringResult]):
    """Mine the frequent substrings of a collection of sequences. The task of the first level has no context."""

    def __init__(self, sequences: Collection, options: PatternOptions, tuning: MiningTuning) -> None:
        self.options = resolve_sequence_options(sequences, options)
        self.classes = encode_classes(sequences.labels, len(sequences))
        self.max_level = options.max_length
        self._record_ids = sequences.ids
        self._tuning = tuning
        records = encode_records(sequences, self.options.alphabet)
        self.text = concatenate_records(records.values, records.lengths, 0, both_strands=False)
        min_support = options.resolve_min_support(len(sequences))
        self.create_worker = partial(SubstringWorker, *self.text, self.classes, min_support)

    def estimate_seconds(self, device: DeviceName) -> float:
        """Estimate the run time on `device` from the length of the text."""
        return len(self.text.codes) * _SECONDS_PER_SYMBOL[device]

    def generate_tasks(
        self, levels: list[Level], thread_count: int
    ) -> Iterator[tuple[float, SubstringContext | None, SubstringTask]]:
        """Yield the tasks that extend the last of `levels`, or the empty pattern."""
        if not levels:
            # The empty pattern occurs after every symbol.
            positions = np.arange(1, len(self.text.codes), dtype=self.text.position_dtype)
            yield 1.0, None, SubstringTask(positions, np.array([len(positions)]))
            return
        level = levels[-1]
        domain_sizes = level["domain_sizes"]
        domain_offsets = compute_offsets(domain_sizes)
        keys = _compute_pattern_keys(level["first_symbols"], level["parents"][:, _SUFFIX_PARENT])
        pattern_indices = np.argsort(keys)
        sorted_keys = keys[pattern_indices]
        for indices in partition_by_cost(domain_sizes, self._tuning.positions_per_task):
            positions = level["domains"][domain_offsets[indices.start] : domain_offsets[indices.stop]]
            context = SubstringContext(indices.start, level["parents"][:, _PREFIX_PARENT], sorted_keys, pattern_indices)
            task = SubstringTask(positions, domain_sizes[indices.start : indices.stop])
            yield len(positions) / domain_offsets[-1], context, task

    def filter_frequent_patterns(self, context: SubstringContext | None, result: SubstringResult) -> Level:
        """Return the patterns of `result`, which are all frequent, with their parents in the previous level."""
        parents = np.full((len(result.first_symbols), _PARENT_COLUMN_COUNT), NO_PARENT)
        if context is not None:
            suffix_parents = result.suffix_parents + context.first_pattern
            # The prefix parent is the first symbol followed by the prefix parent of the suffix parent.
            prefix_keys = _compute_pattern_keys(result.first_symbols, context.prefix_parents[suffix_parents])
            parents[:, _SUFFIX_PARENT] = suffix_parents
            parents[:, _PREFIX_PARENT] = context.pattern_indices[np.searchsorted(context.sorted_keys, prefix_keys)]
        level = {
            "first_symbols": result.first_symbols,
            "parents": parents,
            "support": result.class_supports.sum(axis=1),
            "class_support": result.class_supports,
            "domain_sizes": result.domain_sizes,
            "domains": result.positions,
        }
        if self.options.occurrences:
            records = self.text.record_by_position[result.positions]
            first_in_record_mask = np.diff(records, prepend=-1) != 0
            first_in_record_mask[compute_offsets(result.domain_sizes)[:-1]] = True
            level["record_indices"] = records[first_in_record_mask]
        return level

    def create_empty_level(self) -> Level:
        """Return an empty level of single-symbol patterns."""
        return {
            "first_symbols": np.empty(0, np.uint8),
            "parents": np.empty((0, _PARENT_COLUMN_COUNT), np.int64),
            "record_indices": np.empty(0, np.int32),
            **create_empty_supports(self.classes.class_count),
        }

    def generate_columns(
        self, levels: list[Level], selected_rows: list[np.ndarray], thread_count: int
    ) -> Iterator[dict[str, pa.Array]]:
        """Yield the columns for the `selected_rows` of each of `levels`."""
        symbol_by_code = list_symbols(self.options.alphabet)
        pattern_symbols = np.empty((1, 0), np.uint8)  # The empty pattern, which the index NO_PARENT (-1) selects.
        for length, (level, rows) in enumerate(zip(levels, selected_rows, strict=True), 1):
            suffix_symbols = pattern_symbols[level["parents"][:, _SUFFIX_PARENT]]
            pattern_symbols = np.column_stack([symbol_by_code[level["first_symbols"]], suffix_symbols])
            columns = {
                "pattern": wrap_strings(pattern_symbols[rows].tobytes(), np.arange(len(rows) + 1) * length),
                "length": wrap_numbers(np.full(len(rows), length)),
                "support": wrap_numbers(level["support"][rows]),
            }
            if self.options.occurrences:
                columns["occurrences"] = format_occurrences(level, rows, self._record_ids)
            yield columns


def format_occurrences(level: Level, rows: np.ndarray, record_ids: list[str]) -> pa.Array:
    """Return, for each of the `rows` of `level`, a JSON list of the `record_ids` of the records that contain it."""
    offsets = compute_offsets(level["support"])
    json_lists = []
    for row in rows:
        records = level["record_indices"][offsets[row] : offsets[row + 1]].tolist()
        json_lists.append(json.dumps([record_ids[record] for record in records], ensure_ascii=False))
    return encode_strings(json_lists)


def resolve_sequence_options(sequences: Collection, options: PatternOptions) -> PatternOptions:
    """Validate `options` and the symbols of `sequences`, and return the options with each "auto" resolved."""
    for name in ("max_edges", "max_vertices", "edge_labels"):
        value = getattr(options, name)
        if value:
            raise WarpmillError(f"{name} ({value}) applies to graphs; for sequences, use min_length or max_length")
    if options.support not in ("auto", "graphs"):
        raise WarpmillError(
            f"support {options.support!r} applies to graphs; the support of a substring is its record count"
        )
    if options.min_length and options.max_length and options.min_length > options.max_length:
        raise WarpmillError(f"min_length ({options.min_length}) must not exceed max_length ({options.max_length})")
    symbol_counts = alphabets.count_symbols(sequences)
    alphabet = alphabets.guess_alphabet([symbol_counts]) if options.alphabet == "auto" else options.alphabet
    check_strands(alphabet, both_strands=options.both_strands)
    return options.model_copy(update={"alphabet": alphabet, "support": "graphs"})


def _compute_pattern_keys(first_symbols: np.ndarray, suffix_parents: np.ndarray) -> np.ndarray:
    """Pack `first_symbols` and the int64 `suffix_parents` into keys that identify the patterns within a level."""
    return suffix_parents * BYTE_VALUE_COUNT + first_symbols
