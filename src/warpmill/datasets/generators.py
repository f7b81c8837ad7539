"""Generate synthetic datasets.

Each record reads a fixed range of each random stream, so it is independent of the record count, the chunk size and the
worker count.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from warpmill.core.alphabets import UNAMBIGUOUS_SYMBOLS, reverse_complement, translate_bytes
from warpmill.core.arrays import compute_offsets
from warpmill.core.collection import Collection, check_record_kind, concatenate_collections
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs, Labels
from warpmill.methods.random.options import GenerateOptions
from warpmill.methods.random.streams import draw_integers, draw_normal, draw_uniform


class RandomStream(IntEnum):
    """The stream index of each internal use of random numbers. Changing one changes the records of every seed."""

    SYMBOLS = 2**31  # Disjoint from user stream indices, which start at 0.
    NOISE = auto()
    CBF_SHAPES = auto()
    READ_POSITIONS = auto()
    MUTATION_EVENTS = auto()
    SUBSTITUTIONS = auto()
    INSERTIONS = auto()
    EDGE_TARGETS = auto()
    VERTEX_LABELS = auto()
    SAMPLE_KEYS = auto()


class _MutationRates(NamedTuple):
    """The probabilities, per symbol, of a substitution and of an insertion or deletion."""

    divergence: float
    indels: float


_CHUNK_VALUE_COUNT = 1 << 20
# Each record length has its own 2**35 elements of a stream. Otherwise short records would be substrings of long ones.
_STREAM_ELEMENTS_PER_LENGTH = 1 << 35

_DEFAULT_FAMILY_RATES = _MutationRates(divergence=0.05, indels=0.005)
_DEFAULT_READ_RATES = _MutationRates(divergence=0.01, indels=0)
_DEFAULT_REGION_LENGTH = 10_000
_DEFAULT_VERTEX_LABEL_COUNT = 4

# Saito's parameters for cylinder, bell and funnel series. The times refer to a series of _CBF_REFERENCE_LENGTH samples.
_CBF_CLASS_COUNT = 3
_CBF_REFERENCE_LENGTH = 128
_CBF_MIN_ONSET = 16
_CBF_ONSET_RANGE = 16
_CBF_MIN_DURATION = 32
_CBF_DURATION_RANGE = 64
_CBF_MEAN_AMPLITUDE = 6

_BASES = UNAMBIGUOUS_SYMBOLS["dna"].encode()
_UPPERCASE_DNA_TABLE = bytes(range(256)).upper().replace(b"U", b"T")
# Every symbol other than A, C, G and T has the code len(_BASES), which decodes to N.
_BASE_CODE_TABLE = bytes(_BASES.index(symbol) if symbol in _BASES else len(_BASES) for symbol in range(256))


def generate_records(
    options: GenerateOptions,
    regions: Collection | None,
    worker_count: int,
    *,
    chunk_value_count: int = _CHUNK_VALUE_COUNT,
) -> Collection | Graphs:
    """Generate the whole dataset that `options` describes. The parameters are those of `generate_chunks`."""
    if options.generate == "graph":
        return _RecordGenerator(options).generate_graph()
    chunks = generate_chunks(options, regions, worker_count, chunk_value_count=chunk_value_count)
    return concatenate_collections(list(chunks))


def generate_chunks(
    options: GenerateOptions,
    regions: Collection | None,
    worker_count: int,
    *,
    chunk_value_count: int = _CHUNK_VALUE_COUNT,
) -> Iterator[Collection]:
    """Yield the series or sequences that `options` describes, in order, in chunks of about `chunk_value_count` values.

    At most `worker_count` chunks are in memory. Reads come from `regions`, by default one generated region.
    """
    generate_chunk = _create_chunk_generator(options, regions)
    record_indices = range(options.count or 0)
    chunk_size = max(chunk_value_count // (options.length or 1), 1)
    chunk_ranges = [record_indices[start : start + chunk_size] for start in record_indices[::chunk_size]]
    with ThreadPoolExecutor(worker_count) as pool:
        for start in range(0, len(chunk_ranges), worker_count):
            yield from pool.map(generate_chunk, chunk_ranges[start : start + worker_count])


def _create_chunk_generator(options: GenerateOptions, regions: Collection | None) -> Callable[[range], Collection]:
    """Return a function that generates the records of `options` at a range of indices."""
    generator = _RecordGenerator(options)
    match options.generate:
        case "dna" | "protein":
            return generator.generate_sequences
        case "walk":
            return generator.generate_walks
        case "cbf":
            return generator.generate_cbf_series
        case "reads":
            read_regions = _generate_default_region(options.seed) if regions is None else regions
            _check_regions(read_regions, options.length or 0)
            return lambda record_indices: generator.generate_reads(record_indices, read_regions)
    raise ValueError(f"options.generate must be a kind of series or sequences (got {options.generate!r})")


def _generate_default_region(seed: int) -> Collection:
    """Generate one random DNA region of _DEFAULT_REGION_LENGTH symbols from `seed`."""
    options = GenerateOptions.parse_values(
        {"generate": "dna", "count": 1, "length": _DEFAULT_REGION_LENGTH, "seed": seed}
    )
    return _RecordGenerator(options).generate_sequences(range(1))


def _check_regions(regions: Collection, read_length: int) -> None:
    """Reject `regions` unless they are sequences and one has at least `read_length` symbols."""
    check_record_kind(regions, "generate reads", "sequences")
    max_length = regions.lengths.max()
    if max_length < read_length:
        raise WarpmillError(
            f"{regions.source}: length must not exceed that of the longest region, {max_length:,} (got {read_length:,})"
        )


class _RecordGenerator:
    """Generate the records of one dataset by index. The methods are thread-safe, because there is no mutable state."""

    def __init__(self, options: GenerateOptions) -> None:
        self._options = options
        self._length = options.length or 0
        self._source = f"generated {options.generate}"

    def generate_sequences(self, record_indices: range) -> Collection:
        """Generate DNA or protein at `record_indices`. With F families, record i is a mutant of ancestor `i % F`."""
        alphabet = np.frombuffer(UNAMBIGUOUS_SYMBOLS[str(self._options.generate)].encode(), np.uint8)
        family_count = self._options.families
        if not family_count:
            return self._create_collection(record_indices, alphabet[self._draw_codes(record_indices, len(alphabet))])
        family_indices = np.array(record_indices) % family_count
        codes = self._draw_ancestor_codes(family_indices, len(alphabet))
        sequences = self._mutate_sequences(record_indices, codes, alphabet, _DEFAULT_FAMILY_RATES)
        return replace(sequences, labels=[f"family_{family_index}" for family_index in family_indices.tolist()])

    def generate_reads(self, record_indices: range, regions: Collection) -> Collection:
        """Generate the reads at `record_indices` from random positions of `regions`, labelled by region id.

        A read's id is `index|region|start|strand`, where the start is 0-based on the forward strand.
        """
        region_indices, starts, is_reversed = self._draw_read_positions(record_indices, regions)
        symbol_positions = (regions.offsets[region_indices] + starts)[:, None] + np.arange(self._length)
        forward_symbols = translate_bytes(regions.values[symbol_positions].ravel(), _UPPERCASE_DNA_TABLE)
        reverse_symbols = reverse_complement(self._create_collection(record_indices, forward_symbols)).values
        symbols = np.where(is_reversed.repeat(self._length), reverse_symbols, forward_symbols)
        codes = translate_bytes(symbols, _BASE_CODE_TABLE).reshape(len(record_indices), -1)
        reads = self._mutate_sequences(record_indices, codes, np.frombuffer(_BASES, np.uint8), _DEFAULT_READ_RATES)

        region_ids = [regions.ids[region_index] for region_index in region_indices.tolist()]
        strands = np.where(is_reversed, "-", "+").tolist()
        read_ids = list(map("{}|{}|{}|{}".format, record_indices, region_ids, starts.tolist(), strands))
        return replace(reads, ids=read_ids, labels=region_ids)

    def generate_walks(self, record_indices: range) -> Collection:
        """Generate the random walks at `record_indices`, with standard normal steps."""
        steps = self._draw_rows(draw_normal, RandomStream.NOISE, record_indices, self._length)
        return self._create_collection(record_indices, steps.cumsum(axis=1, dtype=np.float64).astype(np.float32))

    def generate_cbf_series(self, record_indices: range) -> Collection:
        """Generate Saito's cylinder, bell and funnel series at `record_indices`, with cyclic labels 1, 2 and 3."""
        noise = self._draw_rows(draw_normal, RandomStream.NOISE, record_indices, self._length + 1)
        amplitudes = _CBF_MEAN_AMPLITUDE + noise[:, :1]
        fractions = self._draw_rows(draw_uniform, RandomStream.CBF_SHAPES, record_indices, 2).astype(np.float64)
        onsets = fractions[:, :1] * _CBF_ONSET_RANGE + _CBF_MIN_ONSET
        durations = fractions[:, 1:] * _CBF_DURATION_RANGE + _CBF_MIN_DURATION

        # The phase rises from 0 to 1 during the pulse. A cylinder is constant, a bell rises and a funnel falls.
        phases = (np.arange(self._length) * _CBF_REFERENCE_LENGTH / self._length - onsets) / durations
        class_indices = np.array(record_indices) % _CBF_CLASS_COUNT
        pulses = np.choose(class_indices[:, None], [1, phases, 1 - phases]) * ((phases >= 0) & (phases <= 1))
        series = self._create_collection(record_indices, (amplitudes * pulses + noise[:, 1:]).astype(np.float32))
        return replace(series, labels=[str(class_index + 1) for class_index in class_indices.tolist()])

    def generate_graph(self) -> Graphs:
        """Generate one labelled graph in which each vertex adds up to `length` edges to vertices of lower index."""
        vertex_count = self._options.count or 0
        vertex_indices = range(vertex_count)
        edge_sources = np.arange(vertex_count).repeat(self._length)
        fractions = self._draw_rows(
            draw_uniform, RandomStream.EDGE_TARGETS, vertex_indices, self._length, dtype="float64"
        )
        # Squaring biases the targets towards the lowest indices, which become hubs.
        edge_targets = (edge_sources * fractions.ravel() ** 2).astype(np.int64)
        label_count = self._options.families or _DEFAULT_VERTEX_LABEL_COUNT
        label_codes = self._draw_rows(draw_integers, RandomStream.VERTEX_LABELS, vertex_indices, 1, 0, label_count)
        graph = Graphs(
            offsets=np.array([0, vertex_count]),
            vertex_ids=list(map(str, vertex_indices)),
            vertex_labels=Labels.from_strings(list(map(str, label_codes.ravel().tolist()))),
            edges=np.stack([edge_targets, edge_sources], axis=1),
            edge_labels=None,
            ids=["0"],
            source=self._source,
        )
        return graph.simplify_edges()

    def _draw_rows(
        self,
        draw_values: Callable[..., np.ndarray],
        stream: RandomStream,
        record_indices: range,
        column_count: int,
        *bounds: int,
        **draw_options: str,
    ) -> np.ndarray:
        """Draw `column_count` values of `stream` per record, passing `bounds` and `draw_options` to `draw_values`."""
        shape = (len(record_indices), column_count)
        offset = self._length * _STREAM_ELEMENTS_PER_LENGTH + record_indices.start * column_count
        return draw_values(
            shape, *bounds, seed=self._options.seed, stream=stream.value, offset=offset, workers=1, **draw_options
        )

    def _draw_codes(self, record_indices: range, alphabet_size: int) -> np.ndarray:
        """Draw one row of unmutated symbol codes below `alphabet_size` for each of `record_indices`."""
        return self._draw_rows(draw_integers, RandomStream.SYMBOLS, record_indices, self._length, 0, alphabet_size)

    def _draw_ancestor_codes(self, family_indices: np.ndarray, alphabet_size: int) -> np.ndarray:
        """Draw the symbol codes of the ancestor of each of `family_indices`."""
        unique_families, inverse_indices = np.unique(family_indices, return_inverse=True)
        # Consecutive families are adjacent in the stream, so each run of them needs only one draw.
        runs = np.split(unique_families, np.flatnonzero(np.diff(unique_families) > 1) + 1)
        codes = np.concatenate([self._draw_codes(range(run[0], run[-1] + 1), alphabet_size) for run in runs])
        return codes[inverse_indices]

    def _draw_read_positions(
        self, record_indices: range, regions: Collection
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw an index into `regions`, a start position and a reverse-strand flag for each of `record_indices`."""
        # The valid starts of all regions are numbered consecutively, and the lowest bit of a draw is the strand.
        start_offsets = compute_offsets((regions.lengths - self._length + 1).clip(min=0))
        draws = self._draw_rows(
            draw_integers, RandomStream.READ_POSITIONS, record_indices, 1, 0, 2 * int(start_offsets[-1])
        )
        global_starts, strand_bits = np.divmod(draws[:, 0], 2)
        region_indices = np.searchsorted(start_offsets, global_starts, side="right") - 1
        return region_indices, global_starts - start_offsets[region_indices], strand_bits == 1

    def _mutate_sequences(
        self, record_indices: range, codes: np.ndarray, alphabet: np.ndarray, default_rates: _MutationRates
    ) -> Collection:
        """Apply substitutions, insertions and deletions to the rows of `codes`, and decode them with `alphabet`.

        The code `len(alphabet)` decodes to N. `default_rates` applies where the options specify no rate.
        """
        divergence = default_rates.divergence if self._options.divergence is None else self._options.divergence
        indel_rate = default_rates.indels if self._options.indels is None else self._options.indels
        length = self._length
        alphabet_size = len(alphabet)
        event_draws = self._draw_rows(draw_uniform, RandomStream.MUTATION_EVENTS, record_indices, 2 * length)
        is_substituted = event_draws[:, 0::2] < divergence
        is_retained = event_draws[:, 1::2] >= indel_rate / 2
        has_insertion = event_draws[:, 1::2] >= 1 - indel_rate / 2

        # A nonzero shift guarantees that a substitution changes the symbol.
        shifts = self._draw_rows(draw_integers, RandomStream.SUBSTITUTIONS, record_indices, length, 1, alphabet_size)
        mutated_codes = np.where(is_substituted, (codes + shifts) % alphabet_size, codes)
        insertions = self._draw_rows(draw_integers, RandomStream.INSERTIONS, record_indices, length, 0, alphabet_size)

        # Each position has two output slots: one for its own symbol, and one for an insertion after it.
        slot_codes = np.stack([mutated_codes, insertions], axis=2)
        slot_mask = np.stack([is_retained, has_insertion], axis=2)
        values = np.append(alphabet, np.uint8(ord("N")))[slot_codes[slot_mask]]
        offsets = compute_offsets(slot_mask.sum(axis=(1, 2)))
        return Collection(values, offsets, list(map(str, record_indices)), source=self._source)

    def _create_collection(self, record_indices: range, values: np.ndarray) -> Collection:
        """Return `values` as records of equal length: sequences if they are uint8, and otherwise univariate series."""
        flat_values = values.ravel() if values.dtype == np.uint8 else values.reshape(-1, 1)
        offsets = np.arange(len(record_indices) + 1) * self._length
        return Collection(flat_values, offsets, list(map(str, record_indices)), source=self._source)
