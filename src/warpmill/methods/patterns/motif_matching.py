"""Find which sequences contain each of a list of plain or gapped motifs."""

import re

import numpy as np

from warpmill.core import alphabets
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.options import DeviceName
from warpmill.methods.patterns.miner import MiningTuning, partition_by_cost
from warpmill.methods.patterns.motif_text import (
    WILDCARD,
    check_strands,
    concatenate_records,
    create_code_table,
    create_device,
    encode_records,
    list_symbols,
)
from warpmill.methods.patterns.motif_trie import MotifSearch, build_trie, select_batch_size
from warpmill.methods.patterns.options import MAX_GAP, MatchOptions

_LETTERS = alphabets.UNAMBIGUOUS_SYMBOLS | {"dna": alphabets.UNAMBIGUOUS_SYMBOLS["dna"] + "U"}
_MAX_CELLS_PER_TASK = 1 << 26  # of the matrix of (pattern, record)
_MAX_DISPLAYED_LENGTH = 60
_SECONDS_PER_SYMBOL = {"cpu": 2e-7, "gpu": 2e-8}


class MotifMatcher:
    """The search for the motifs `patterns`, which come from `source`, in `sequences`."""

    def __init__(
        self, patterns: list[str], source: str, sequences: Collection, options: MatchOptions, tuning: MiningTuning
    ) -> None:
        if options.edge_labels:
            raise WarpmillError(f"edge_labels ({options.edge_labels}) applies to graphs, not to sequences")
        alphabet = _resolve_alphabet(patterns, sequences, options)
        check_strands(alphabet, both_strands=bool(options.both_strands))
        _check_motifs(patterns, source, alphabet)
        self.options = options.model_copy(update={"alphabet": alphabet})
        self.sequences = encode_records(sequences, alphabet)
        self.positions_per_task = tuning.positions_per_task
        code_table = create_code_table(alphabet)
        index_by_motif: dict[bytes, int] = {}
        encoded_patterns = (pattern.upper().encode().translate(code_table) for pattern in patterns)
        motif_indices = [index_by_motif.setdefault(motif, len(index_by_motif)) for motif in encoded_patterns]
        self.motif_by_pattern = np.array(motif_indices, np.int64)
        self.motif_count = len(index_by_motif)
        lengths = np.array(list(map(len, index_by_motif)), np.int64)
        codes = np.frombuffer(b"".join(index_by_motif), np.uint8)
        self.trie = build_trie(codes, lengths, len(list_symbols(alphabet)))
        self.max_gap = int(np.diff(np.flatnonzero(codes)).max(initial=1)) - 1

    def estimate_seconds(self, device: DeviceName) -> float:
        """Estimate the run time on `device` from the total length of the sequences."""
        return len(self.sequences.values) * (self.max_gap + 1) * _SECONDS_PER_SYMBOL[device]

    def list_tasks(self) -> list[range]:
        """Partition the records into ranges with a bounded text length and result size."""
        min_record_cost = self.positions_per_task * len(self.motif_by_pattern) // _MAX_CELLS_PER_TASK + 1
        costs = np.maximum(self.sequences.lengths + self.max_gap + 1, min_record_cost)
        return partition_by_cost(costs, self.positions_per_task)

    def create_worker(self, device: DeviceName, thread_count: int) -> "MotifMatchWorker":
        """Return a worker for `device`. Each task uses one thread, so `thread_count` is ignored."""
        return MotifMatchWorker(self, device)


class MotifMatchWorker:
    """Run the tasks of `matcher` on `device`."""

    def __init__(self, matcher: MotifMatcher, device: DeviceName) -> None:
        self._matcher = matcher
        self._device = create_device(device)
        batch_size = select_batch_size(self._device, matcher.positions_per_task)
        with self._device.open_session():
            self._search = MotifSearch(matcher.trie, self._device, batch_size)
            self._device.synchronize()

    def run_task(self, records: range) -> np.ndarray:
        """Return the Boolean matrix of (pattern, `records`), with each row packed into bytes in little-endian order."""
        xp = self._device.xp
        matcher = self._matcher
        offsets = matcher.sequences.offsets[records.start : records.stop + 1]
        codes = matcher.sequences.values[offsets[0] : offsets[-1]]
        both_strands = bool(matcher.options.both_strands)
        text = concatenate_records(codes, np.diff(offsets), matcher.max_gap, both_strands=both_strands)
        with self._device.open_session():
            record_by_position = xp.asarray(text.record_by_position)
            match_mask = xp.zeros(matcher.motif_count * len(records), bool)
            for motifs, starts in self._search.find_occurrences(xp.asarray(text.codes)):
                match_mask[motifs * len(records) + record_by_position.take(starts)] = True
            host_mask = self._device.to_host(match_mask).reshape(matcher.motif_count, len(records))
        return np.packbits(host_mask, axis=1, bitorder="little")[matcher.motif_by_pattern]

    def cancel(self) -> None:
        """Stop the running tasks."""
        self._device.cancelled = True


def _resolve_alphabet(patterns: list[str], sequences: Collection, options: MatchOptions) -> str:
    """Return the alphabet of `options`, or else that of `sequences` or, if they are too short, that of `patterns`."""
    symbol_counts = alphabets.count_symbols(sequences)
    if options.alphabet != "auto":
        return options.alphabet
    if symbol_counts.is_conclusive:
        return alphabets.guess_alphabet([symbol_counts])
    return "dna" if set("".join(patterns).upper()) <= set(_LETTERS["dna"] + WILDCARD) else "protein"


def _check_motifs(patterns: list[str], source: str, alphabet: str) -> None:
    """Reject the first of `patterns`, which come from `source`, that is not a motif in `alphabet`."""
    letters = f"[{_LETTERS[alphabet]}]++"
    motif_regex = re.compile(rf"{letters}(?:\.{{1,{MAX_GAP}}}{letters})*+", re.IGNORECASE | re.ASCII)
    for pattern in patterns:
        if not motif_regex.fullmatch(pattern):
            raise WarpmillError(
                f"{source}: {pattern[:_MAX_DISPLAYED_LENGTH]!r} is not a motif of the alphabet {alphabet}; expected "
                f"the letters {_LETTERS[alphabet]}, with runs of up to {MAX_GAP} wildcards ({WILDCARD}) between them"
            )
