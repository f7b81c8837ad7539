"""Mine frequent motifs: strings of letters with runs of up to `max_gap` wildcards between them.

A motif grows to the right, by a run of wildcards and one letter. Level k has the motifs with k letters or, if the
search is pruned (see `motif_worker`), with at least k. With `both_strands`, the text has both strands of each record,
so a motif and its reverse complement are both found, with equal supports and flags. The smaller text is canonical.

Besides the keys of a `Level` that mixes sizes, a level has the arrays of `Motifs`, `record_indices` as in `substrings`,
and `letter_masks` of shape (motif, gap), whose bits are the codes that give a frequent motif after that gap. Only
motifs with such an extension have a domain. With wildcards, the domains of a level can be many times the size of the
text. Above `positions_per_level` they are not stored, and each task of the next level searches the text instead.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpmill.core.arrays import compute_offsets
from warpmill.core.arrow import to_numpy, wrap_numbers, wrap_strings
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.methods.patterns.miner import (
    Level,
    Miner,
    MiningTuning,
    create_empty_supports,
    encode_classes,
    partition_by_cost,
)
from warpmill.methods.patterns.motif_text import (
    Motifs,
    concatenate_records,
    encode_records,
    gather_ranges,
    list_symbols,
    reverse_complement_codes,
)
from warpmill.methods.patterns.motif_worker import MotifParameters, MotifTask, MotifWorker
from warpmill.methods.patterns.options import REVERSE_COMPLEMENT_COLUMN, PatternOptions
from warpmill.methods.patterns.substrings import format_occurrences, resolve_sequence_options

_SECONDS_PER_SYMBOL_AND_GAP_PAIR = {"cpu": 1e-6, "gpu": 5e-8}
# A task that searches the text has at least this fraction of its length in positions, to amortise the search.
_MIN_SEARCH_TASK_FRACTION = 0.25
_ALL_LETTERS_MASK = 0xFFFFFFFE


class MotifMiner(Miner[None, MotifTask, Level]):
    """Mine the frequent motifs of a collection of sequences."""

    search_option_names = frozenset({"max_length", "keep"})

    def __init__(self, sequences: Collection, options: PatternOptions, tuning: MiningTuning) -> None:
        self.options = resolve_sequence_options(sequences, options)
        self.classes = encode_classes(sequences.labels, len(sequences))
        self.max_level = options.max_length
        self._record_ids = sequences.ids
        self._tuning = tuning
        self._symbols = list_symbols(self.options.alphabet)
        records = encode_records(sequences, self.options.alphabet)
        self._text = concatenate_records(
            records.values, records.lengths, options.max_gap, both_strands=options.both_strands
        )
        is_length_limited = options.max_length and options.max_length < records.lengths.max(initial=0)
        parameters = MotifParameters(
            code_count=len(self._symbols),
            min_support=options.resolve_min_support(len(sequences)),
            max_gap=options.max_gap,
            max_length=options.max_length if is_length_limited else None,
            is_pruned=options.keep != "all",
            lists_records=options.occurrences,
            positions_per_task=tuning.positions_per_task,
        )
        self.create_worker = partial(MotifWorker, self._text, self.classes, parameters)

    def estimate_seconds(self, device: DeviceName) -> float:
        """Estimate the run time on `device` from the length of the text and `max_gap`."""
        return len(self._text.codes) * (self.options.max_gap + 1) ** 2 * _SECONDS_PER_SYMBOL_AND_GAP_PAIR[device]

    def generate_tasks(self, levels: list[Level], thread_count: int) -> Iterator[tuple[float, None, MotifTask]]:
        """Yield the tasks that extend the last of `levels`, or the empty motif."""
        text_length = len(self._text.codes)
        if not levels:
            empty_motif = Motifs(np.array([0]), np.array([0]), np.array([0, 0]), np.empty(0, np.int64))
            positions = np.arange(text_length, dtype=self._text.position_dtype)
            letter_masks = np.array([_ALL_LETTERS_MASK], np.uint32)
            yield 1.0, None, MotifTask(empty_motif, letter_masks, np.array([text_length]), positions, True)
            return
        level = levels[-1]
        motifs = _extract_motifs(level)
        rows, gaps = np.nonzero(level["letter_masks"])
        domain_starts = compute_offsets(level["domain_sizes"])[rows]
        domain_sizes = level["domain_sizes"][rows]
        position_count = int(domain_sizes.sum())
        returns_domains = position_count <= max(self._tuning.positions_per_level, text_length)
        has_domains = len(level["domains"]) > 0
        min_task_size = 0 if has_domains else int(text_length * _MIN_SEARCH_TASK_FRACTION)
        for indices in partition_by_cost(domain_sizes, max(self._tuning.positions_per_task, min_task_size)):
            batch = slice(indices.start, indices.stop)
            sizes = domain_sizes[batch]
            task = MotifTask(
                prefixes=motifs.select_rows(rows[batch]).append_wildcards(gaps[batch]),
                letter_masks=level["letter_masks"][rows[batch], gaps[batch]],
                domain_sizes=sizes,
                positions=gather_ranges(level["domains"], domain_starts[batch], sizes) if has_domains else None,
                returns_domains=returns_domains,
            )
            yield sizes.sum() / position_count, None, task

    def filter_frequent_patterns(self, context: None, result: Level) -> Level:
        """Return the motifs of `result`, which are all frequent, with the mask of the canonical strands."""
        if not self.options.both_strands:
            return result
        columns = self._format_motifs(_extract_motifs(result))
        canonical_mask = pc.less_equal(columns["pattern"], columns[REVERSE_COMPLEMENT_COLUMN])
        return result | {"canonical": to_numpy(canonical_mask.cast(pa.uint8())).view(bool)}

    def create_empty_level(self) -> Level:
        """Return a level without motifs."""
        integer_keys = ("starts", "lengths", "wildcard_counts", "wildcard_offsets", "record_indices")
        return {
            **dict.fromkeys(integer_keys, np.empty(0, np.int64)),
            **dict.fromkeys(("closed", "maximal"), np.empty(0, bool)),
            **create_empty_supports(self.classes.class_count),
        }

    def generate_columns(
        self, levels: list[Level], selected_rows: list[np.ndarray], thread_count: int
    ) -> Iterator[dict[str, pa.Array]]:
        """Yield the columns for the `selected_rows` of each of `levels`."""
        for level, rows in zip(levels, selected_rows, strict=True):
            texts = self._format_motifs(_extract_motifs(level).select_rows(rows))
            columns = {
                "pattern": texts.pop("pattern"),
                "length": wrap_numbers(level["lengths"][rows]),
                "support": wrap_numbers(level["support"][rows]),
                **texts,
            }
            if self.options.occurrences:
                columns["occurrences"] = format_occurrences(level, rows, self._record_ids)
            yield columns

    def _format_motifs(self, motifs: Motifs) -> dict[str, pa.Array]:
        """Return the column `pattern` of `motifs` and, with `both_strands`, the column `reverse_complement`."""
        codes_by_column = {"pattern": motifs.extract_codes(self._text.codes)}
        if self.options.both_strands:
            codes_by_column[REVERSE_COMPLEMENT_COLUMN] = reverse_complement_codes(
                codes_by_column["pattern"], motifs.lengths
            )
        offsets = compute_offsets(motifs.lengths)
        return {name: wrap_strings(self._symbols[codes], offsets) for name, codes in codes_by_column.items()}


def _extract_motifs(level: Level) -> Motifs:
    """Return the motifs of `level`."""
    wildcard_bounds = compute_offsets(level["wildcard_counts"])
    return Motifs(level["starts"], level["lengths"], wildcard_bounds, level["wildcard_offsets"])
