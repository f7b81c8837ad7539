"""Series or sequences of different lengths in one flat array: the output of readers and the input of methods."""

import inspect
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol, SupportsBytes

import numpy as np

from warpmill.core.arrays import compute_content_digest, compute_offsets
from warpmill.core.errors import WarpmillError
from warpmill.core.series_arrays import flatten_series, is_record_iterable, remove_padding

log = logging.getLogger(__name__)

RecordKind = Literal["series", "sequences"]
_BIOPYTHON_DEFAULT_ID = "<unknown id>"
_BATCH_VALUE_COUNT = 1 << 22
_MIN_SLICED_LENGTH = 64  # Above this mean length, copying each record is faster than indexing each value.
_ID_ANNOTATION = re.compile(";(size|sample)=")


class _HasRecordKind(Protocol):
    """The attributes that Collection and Graphs share."""

    @property
    def kind(self) -> str: ...

    @property
    def source(self) -> str: ...


@dataclass(frozen=True, eq=False, repr=False)
class Collection:
    """Series or sequences with their ids and optional labels.

    Attributes
    ----------
    values : numpy.ndarray
        Floats of shape (samples, channels) for series, or one byte per symbol for sequences.
    offsets : numpy.ndarray
        Record `i` is `values[offsets[i]:offsets[i + 1]]`.
    ids : list of str
        The unique id of each record.
    labels : list of str or None
        The class label of each record.
    source : str
        The file or argument that the records came from, for messages.
    trim_lengths : list of int or None
        The number of samples that `trim_leader` removed from each record.
    file_names : list of str or None
        For the sequences of a directory or glob, the name of each record's file, without its extension.
    """

    values: np.ndarray
    offsets: np.ndarray
    ids: list[str]
    labels: list[str] | None = None
    source: str = "input"
    trim_lengths: list[int] | None = None
    file_names: list[str] | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    # The type of a record depends on `kind`, which is known only at run time.
    def __getitem__(self, index: int | np.integer | slice | list | np.ndarray) -> Any:  # noqa: ANN401
        """Return a sequence as a string, a univariate series as (time,), or another series as (time, channels).

        If `index` is a slice, a list of indices or a mask, return a collection.
        """
        if isinstance(index, slice | list) or getattr(index, "shape", None):
            return self._select_records(np.arange(len(self))[index])
        row = range(len(self))[index]
        record = self.values[self.offsets[row] : self.offsets[row + 1]]
        if self.kind == "sequences":
            return record.tobytes().decode("ascii")
        return record[:, 0] if record.shape[1] == 1 else record

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<Collection of {len(self):,} {self.kind} from {self.source}>"

    @property
    def kind(self) -> RecordKind:
        return "series" if self.values.ndim == 2 else "sequences"

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def slice_records(self, start: int, stop: int) -> "Collection":
        """Return the records from `start` to `stop`, as a view of this collection's values."""
        offsets = self.offsets[start : stop + 1]
        return replace(
            self,
            values=self.values[offsets[0] : offsets[-1]],
            offsets=offsets - offsets[0],
            ids=self.ids[start:stop],
            labels=self.labels and self.labels[start:stop],
            trim_lengths=self.trim_lengths and self.trim_lengths[start:stop],
            file_names=self.file_names and self.file_names[start:stop],
        )

    def take_records(self, rows: np.ndarray) -> "Collection":
        """Return a copy of the records at the indices `rows`, like `numpy.take`."""
        lengths = self.lengths[rows]
        offsets = compute_offsets(lengths)
        starts = self.offsets[rows]
        if offsets[-1] > _MIN_SLICED_LENGTH * len(rows):
            slices = map(slice, starts.tolist(), (starts + lengths).tolist())
            values = np.concatenate([self.values[record_slice] for record_slice in slices])
        else:
            values = self.values[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])]
        row_list = rows.tolist()
        return Collection(
            values=values,
            offsets=offsets,
            ids=[self.ids[row] for row in row_list],
            labels=self.labels and [self.labels[row] for row in row_list],
            source=self.source,
            trim_lengths=self.trim_lengths and [self.trim_lengths[row] for row in row_list],
            file_names=self.file_names and [self.file_names[row] for row in row_list],
        )

    def iter_batches(self, rows: np.ndarray) -> Iterator["Collection"]:
        """Yield the records at the indices `rows` in batches of bounded size."""
        batch_indices = self.lengths[rows].cumsum() // _BATCH_VALUE_COUNT
        return map(self.take_records, np.split(rows, np.flatnonzero(np.diff(batch_indices)) + 1))

    def compute_digest(self) -> str:
        """Return the SHA-256 of the values, ids and labels."""
        return compute_content_digest(self.offsets, self.values, self.ids, self.labels)

    def locate_value(self, position: int) -> tuple[int, int]:
        """Return the index of the record that contains `values[position]`, and the position within that record."""
        index = int(np.searchsorted(self.offsets, position, side="right")) - 1
        return index, position - int(self.offsets[index])

    def create_record_error(self, index: int | np.integer, reason: str) -> WarpmillError:
        """Return an error that names the source and the id of record `index`, followed by `reason`."""
        return WarpmillError(f"{self.source}: record {self.ids[index]!r} {reason}")

    def _select_records(self, rows: np.ndarray) -> "Collection":
        """Return the records at `rows`, with unique ids even if a row repeats."""
        if not len(rows):
            raise WarpmillError(f"{self.source}: the index selects no records")
        subset = self.take_records(rows)
        return replace(subset, ids=make_ids_unique(subset.ids, len(rows), self.source))


def check_record_kind(records: _HasRecordKind, operation: str, *kinds: str) -> None:
    """Reject `records` unless their kind is one of the `kinds` that `operation` accepts."""
    if records.kind not in kinds:
        raise WarpmillError(f"{records.source}: {operation} requires {' or '.join(kinds)} (got {records.kind})")


def has_declared_attribute(instance: object, name: str) -> bool:
    """Return whether `instance` or its class defines the attribute `name`.

    Unlike `hasattr`, this ignores `__getattr__`, by which pandas and xarray expose column and coordinate names.
    """
    sentinel = object()
    return inspect.getattr_static(instance, name, sentinel) is not sentinel


def concatenate_collections(parts: Sequence[Collection]) -> Collection:
    """Join `parts` in order, with the source of the first."""
    values = np.concatenate([part.values for part in parts])
    lengths = np.concatenate([part.lengths for part in parts])
    ids = [record_id for part in parts for record_id in part.ids]
    labels = [label for part in parts for label in part.labels or ()]
    return Collection(values, compute_offsets(lengths), ids, labels or None, parts[0].source)


def make_ids_unique(ids: Sequence[str] | None, record_count: int, source: str) -> list[str]:
    """Return `ids` with each missing id replaced by its row index, and a unique numeric suffix on each duplicate.

    The suffix precedes a `;size=` or `;sample=` annotation, so that its value is preserved.
    """
    if ids is None:
        return list(map(str, range(record_count)))
    unique_ids = [record_id or str(row) for row, record_id in enumerate(ids)]
    used_ids = set(unique_ids)
    if len(used_ids) == record_count:
        return unique_ids
    last_suffixes: dict[str, int] = {}
    renamings = []
    for row, record_id in enumerate(unique_ids):
        if record_id not in last_suffixes:
            last_suffixes[record_id] = 1
            continue
        annotation = _ID_ANNOTATION.search(record_id)
        suffix_index = annotation.start() if annotation else len(record_id)
        while unique_ids[row] in used_ids:
            last_suffixes[record_id] += 1
            unique_ids[row] = f"{record_id[:suffix_index]}_{last_suffixes[record_id]}{record_id[suffix_index:]}"
        used_ids.add(unique_ids[row])
        renamings.append((record_id, unique_ids[row]))
    log.warning(
        "%s: %d repeated ids were renamed with a suffix (for example, %r to %r)", source, len(renamings), *renamings[0]
    )
    return unique_ids


def sanitize_ids(ids: Sequence[str], forbidden_pattern: str, source: str) -> list[str]:
    """Replace each match of `forbidden_pattern` in `ids` by an underscore, and keep the ids unique."""
    sanitized_ids = [re.sub(forbidden_pattern, "_", record_id) for record_id in ids]
    # Ids without a match come first, so that they are never suffixed.
    row_order = sorted(range(len(ids)), key=lambda row: sanitized_ids[row] != ids[row])
    unique_ids = make_ids_unique([sanitized_ids[row] for row in row_order], len(ids), source)
    return [record_id for _, record_id in sorted(zip(row_order, unique_ids, strict=True))]


def create_series_collection(
    series: object,
    ids: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    source: str = "input",
    channel_axis: int | None = None,
) -> Collection:
    """Collect `series` and drop trailing NaN as padding. The methods validate other NaN and empty series.

    `series` is one 1-D series, an array of (series, time), a 3-D array, or a list of 1-D or 2-D arrays.
    `channel_axis` is an axis of the 3-D array, and a list counts as its axis 0: 1 or -2 means (series, channels, time),
    and 2 or -1 means (series, time, channels). None means the latter, but is rejected if it gives more channels than
    samples.
    """
    values, lengths = flatten_series(series, source, channel_axis)
    return create_flat_series_collection(values, lengths, ids, labels, source)


def create_flat_series_collection(
    values: np.ndarray,
    lengths: np.ndarray,
    ids: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    source: str = "input",
) -> Collection:
    """Collect series of `lengths` from their concatenated `values` of (samples, channels), and drop trailing NaN."""
    if not len(lengths):
        raise WarpmillError(f"{source}: the input contains no series")
    if not values.shape[1]:
        raise WarpmillError(f"{source}: the series have no channels")
    values, offsets = remove_padding(values, compute_offsets(lengths))
    unique_ids = make_ids_unique(ids, len(lengths), source)
    return Collection(values, offsets, unique_ids, None if labels is None else list(labels), source)


def create_sequence_collection(
    sequences: object, ids: Sequence[str] | None = None, source: str = "input", require_unique_ids: bool = True
) -> Collection:
    """Collect strings, bytes, or Biopython's sequences and records. The methods validate the symbols.

    If `require_unique_ids` is false, `ids` may repeat.
    """
    if not is_record_iterable(sequences) or has_declared_attribute(sequences, "columns"):
        raise WarpmillError(
            f"{source}: expected a list of sequences, found {type(sequences).__name__}; warpmill.read reads files"
        )
    records: list = list(sequences)
    if not records:
        raise WarpmillError(f"{source}: the input contains no sequences")
    if ids is None and has_declared_attribute(records[0], "seq"):
        ids = [(getattr(record, "id", None) or "").removeprefix(_BIOPYTHON_DEFAULT_ID) for record in records]
    record_ids = make_ids_unique(ids, len(records), source) if require_unique_ids else list(ids or ())
    try:
        symbols = "".join(records).encode("ascii")
    except (TypeError, UnicodeEncodeError):
        records = [
            _encode_sequence(record, f"{source}: record {record_id!r}")
            for record, record_id in zip(records, record_ids, strict=True)
        ]
        symbols = b"".join(records)
    offsets = compute_offsets(list(map(len, records)))
    return Collection(np.frombuffer(symbols, np.uint8), offsets, record_ids, source=source)


def _encode_sequence(record: object, error_location: str) -> bytes:
    """Return the ASCII symbols of a string, a bytes-like object, or a `record` with the attribute `seq`."""
    sequence = record
    if not isinstance(record, str | bytes) and has_declared_attribute(record, "seq"):
        sequence = record.seq  # type: ignore[attr-defined]
    if isinstance(sequence, str):
        symbols = sequence.encode(errors="surrogatepass")
    elif isinstance(sequence, bytes | bytearray | SupportsBytes):
        symbols = bytes(sequence)
    else:
        raise WarpmillError(f"{error_location} must be a string, found {type(sequence).__name__}")
    if not symbols.isascii():
        raise WarpmillError(f"{error_location} contains a character that is not ASCII")
    return symbols
