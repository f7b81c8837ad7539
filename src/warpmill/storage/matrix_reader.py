"""The operations on a matrix result that do not depend on where its arrays are."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from warpmill.core.thresholds import is_within_threshold
from warpmill.core.top_k import TopKSelector, get_worst_value
from warpmill.storage.layout import NO_NEIGHBOR, VALUE_ARRAYS

DEFAULT_BATCH_SIZE = 1 << 20
_MAX_BAND_BYTES = 1 << 28
_IDENTITY_KEYS = ("sha256", "id_column", "value_column")


class MatrixReader(ABC):
    """A matrix result with the ids, labels and `attributes` of a store. `location` names it in error messages.

    `layout` is "matrix", "neighbors" or "pairs". The iterators yield about `batch_size` values at a time.
    """

    layout: str
    shape: tuple[int, int]
    dtype: np.dtype
    value_count: int
    _chunk_row_count: int

    def __init__(self, location: str, attributes: dict, batch_size: int) -> None:
        self.location = location
        self.attributes = attributes
        self.options: dict = attributes["options"]
        self.measure: str = attributes["measure"]
        self.symmetric: bool = attributes["symmetric"]
        self.higher_is_closer: bool = attributes["higher_is_closer"]
        self._batch_size = batch_size

    @property
    def reduced(self) -> bool:
        return self.layout != "matrix"

    @abstractmethod
    def has_labels(self, role: str) -> bool:
        """Return whether `role`, which is "query" or "reference", has labels."""

    @abstractmethod
    def read_lengths(self) -> np.ndarray | None:
        """Return the length of each query, or None unless this is a symmetric matrix of sequences that has them."""

    @abstractmethod
    def _read_array(self, name: str, rows: slice) -> np.ndarray:
        """Return a writable copy of the validated `rows` of the value array `name`."""

    @abstractmethod
    def _read_valid_strings(self, name: str) -> list[str]:
        """Return the ids or labels in the array `name`."""

    def has_identical_inputs(self) -> bool:
        """Return whether the query and a separately given reference are records of the same file and columns."""
        identities = [list(map(origin.get, _IDENTITY_KEYS)) for origin in self.attributes["inputs"].values()]
        return len(identities) == 2 and identities[0] == identities[1]

    def read_ids(self, role: str) -> list[str]:
        """Return the ids of `role`, which is "query" or "reference"."""
        return self._read_valid_strings(role)

    def read_labels(self, role: str) -> list[str] | None:
        return self._read_valid_strings(f"{role}_label") if self.has_labels(role) else None

    def iter_row_bands(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield consecutive rows of the matrix or of the neighbours' values, with the index of the first row."""
        row_length = max(self.value_count // self.shape[0], 1)
        rows_per_batch = -(-self._batch_size // row_length)
        rows_per_read = max(min(self._chunk_row_count, _MAX_BAND_BYTES // (row_length * self.dtype.itemsize)), 1)
        for start in range(0, self.shape[0], rows_per_read):
            band = self._read_array(VALUE_ARRAYS[self.layout][-1], slice(start, start + rows_per_read))
            for offset in range(0, len(band), rows_per_batch):
                yield start + offset, band[offset : offset + rows_per_batch]

    def iter_pairs(self) -> Iterator[dict[str, np.ndarray]]:
        """Yield at least one batch of columns. `query` and `reference` are record indices."""
        if self.layout == "pairs":
            array_names = dict(zip(("query", "reference", self.measure), VALUE_ARRAYS["pairs"], strict=True))
            for start in range(0, max(self.value_count, 1), self._batch_size):
                selection = slice(start, start + self._batch_size)
                yield {column: self._read_array(name, selection) for column, name in array_names.items()}
            return
        for start, band in self.iter_row_bands():
            rows, columns = (indices.ravel() for indices in np.indices(band.shape))
            batch = {"query": rows + start, "reference": columns, self.measure: band.ravel()}
            if self.layout == "neighbors":
                batch["reference"] = self._read_array("neighbor_index", slice(start, start + len(band))).ravel()
                batch["rank"] = columns + 1
                is_present = batch["reference"] != NO_NEIGHBOR
                if not is_present.all():
                    batch = {name: values[is_present] for name, values in batch.items()}
            yield batch

    def iter_pairs_within(self, threshold: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices i < j of the pairs of a symmetric full matrix that are within `threshold`."""
        for start, band in self.iter_row_bands():
            is_within = is_within_threshold(band, threshold, self.higher_is_closer)
            rows, columns = np.triu(is_within, start + 1).nonzero()
            yield rows + start, columns

    def find_nearest(self, neighbor_count: int) -> np.ndarray:
        """Return up to `neighbor_count` reference indices for each query, sorted by value and then by index."""
        if self.reduced:
            starts = range(0, self.shape[0], self._chunk_row_count)
            bands = (self._read_array("neighbor_index", slice(start, start + starts.step)) for start in starts)
            return np.concatenate([band[:, :neighbor_count].copy() for band in bands])
        row_count, column_count = self.shape
        neighbor_count = min(neighbor_count, column_count - self.symmetric)
        if neighbor_count == 0:
            return np.empty((row_count, 0), np.int64)
        selector = TopKSelector(row_count, neighbor_count, self.dtype, np)
        for start, band in self.iter_row_bands():
            if self.higher_is_closer:
                band = -band
            if self.symmetric:
                np.fill_diagonal(band[:, start:], get_worst_value(band.dtype))
            selector.add_block(band, start, 0)
        return selector.get_result()[0].astype(np.int64)
