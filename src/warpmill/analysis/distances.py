"""A square distance matrix, in a store or in memory, as the input of clustering and tree construction."""

import os
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from warpmill.core.errors import WarpmillError, format_byte_size
from warpmill.core.thresholds import resolve_threshold
from warpmill.execution.memory import get_free_memory
from warpmill.storage.matrix_reader import MatrixReader
from warpmill.storage.matrix_store import MatrixStore

type MatrixSource = str | os.PathLike[str] | MatrixReader | ArrayLike

# Python handles a signal only between calls of compiled code, so a call reads about STEP_ENTRY_COUNT entries.
STEP_ENTRY_COUNT = 1 << 22
# Allocations up to _MIN_CHECKED_BYTES skip the free-memory check, because that check imports Dask.
_MIN_CHECKED_BYTES = 1 << 26
_SYMMETRY_BLOCK_SIZE = 512  # A block of this size and its transpose fit in the CPU cache.


class DistanceMatrix:
    """A symmetric all-pairs distance matrix. An identity is converted to `1 - identity`.

    For an array, `store` is None and `options` is empty. `operation` names the caller in error messages.
    """

    def __init__(self, matrix: MatrixSource, operation: str) -> None:
        self._operation = operation
        self.store: MatrixReader | None = None
        self.options: Mapping[str, object] = {}
        if isinstance(matrix, str | os.PathLike):
            self._load_store(MatrixStore(matrix))
        elif isinstance(matrix, MatrixReader):
            self._load_store(matrix)
        else:
            self._load_array(matrix)

    def _load_store(self, store: MatrixReader) -> None:
        self.store = store
        self.source = store.location
        if not store.symmetric:
            raise self.create_error("requires a symmetric all-pairs matrix (got a query-by-reference matrix)")
        self.ids = store.read_ids("query")
        self.dtype = store.dtype
        self.options = store.options

    def _load_array(self, matrix: ArrayLike) -> None:
        self.source = "matrix"
        array, column_names = _convert_to_array(matrix)
        if not _is_symmetric_matrix(array):
            raise self.create_error("requires the path of a store, or a symmetric array of distances")
        self._array = array
        self.ids = column_names or [str(index) for index in range(len(array))]
        self.dtype = array.dtype
        has_positive_diagonal = array.diagonal().any()
        distance_sum = 0.0
        for _, band in self.iter_row_bands():
            if not np.isfinite(band).all() or band.min() < 0:
                raise self.create_error("requires finite, non-negative distances")
            if has_positive_diagonal:
                distance_sum += band.sum(dtype=float)
        if has_positive_diagonal and array.diagonal().mean(dtype=float) >= distance_sum / array.size:
            raise self.create_error(
                "requires distances, but the diagonal indicates similarities; for identities, pass 1 - matrix"
            )

    def create_error(self, reason: str) -> WarpmillError:
        """Return an error whose message is the source, the operation and `reason`."""
        return WarpmillError(f"{self.source}: {self._operation} {reason}")

    def check_store_options(self, check_options: Callable[[Mapping[str, object]], None]) -> None:
        """Call `check_options` on the options of the store, if any, and add its location to an error."""
        if self.store is None:
            return
        try:
            check_options(self.store.options)
        except WarpmillError as error:
            raise WarpmillError(f"{self.source}: {error}") from None

    def read_labels(self) -> list[str] | None:
        """Return the class label of each record, or None if the records have no labels."""
        return None if self.store is None else self.store.read_labels("query")

    def convert_to_distances(self, values: np.ndarray) -> np.ndarray:
        """Convert `values` from the measure of the store to distances."""
        if self.store is not None and self.store.higher_is_closer:
            return 1 - values
        return values

    def resolve_max_distance(self, threshold: float | None, min_identity: float | None) -> float:
        """Return the maximum distance that satisfies `threshold` or `min_identity`; exactly one must be set.

        The limit is rounded to the matrix dtype, so that a value with the same decimal representation satisfies it.
        """
        dtype = np.float32 if self.dtype == np.float32 else np.float64
        if self.store is not None:
            threshold = resolve_threshold(threshold, min_identity, self.store.options)
        elif min_identity is not None:
            distance = resolve_threshold(None, min_identity, {"measure": "distance"})
            # An array computed as `1 - identity` can exceed the decimal complement by a rounding error.
            return float(max(dtype(distance), 1 - dtype(min_identity)))
        return float(self.convert_to_distances(np.array(threshold, dtype)))

    def iter_row_bands(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the index of the first row and the distances of each band of consecutive rows."""
        if self.store is not None:
            for start, band in self.store.iter_row_bands():
                yield start, self.convert_to_distances(band)
            return
        band_height = max(STEP_ENTRY_COUNT // len(self._array), 1)
        for start in range(0, len(self._array), band_height):
            yield start, self._array[start : start + band_height]

    def read_condensed(self) -> np.ndarray:
        """Return a new float64 vector of the upper triangle, in SciPy's condensed layout."""
        record_count = len(self.ids)
        condensed = self._allocate_array(record_count * (record_count - 1) // 2, np.float64)
        offset = 0
        for start, band in self.iter_row_bands():
            for first_column, row in enumerate(band, start + 1):
                end = offset + record_count - first_column
                condensed[offset:end] = row[first_column:]
                offset = end
        return condensed

    def read_square(self, dtype: DTypeLike) -> np.ndarray:
        """Return a new square array of `dtype`, with zeros on the diagonal."""
        record_count = len(self.ids)
        matrix = self._allocate_array(record_count**2, dtype).reshape(record_count, record_count)
        for start, band in self.iter_row_bands():
            matrix[start : start + len(band)] = band
        np.fill_diagonal(matrix, 0)
        return matrix

    def _allocate_array(self, element_count: int, dtype: DTypeLike) -> np.ndarray:
        """Allocate `element_count` elements of `dtype`, or raise WarpmillError if they exceed the free memory."""
        required_bytes = element_count * np.dtype(dtype).itemsize
        if required_bytes > _MIN_CHECKED_BYTES:
            free_bytes = get_free_memory()
            if required_bytes > free_bytes:
                raise self.create_error(
                    f"requires {format_byte_size(required_bytes)} of memory, but {format_byte_size(free_bytes)} is "
                    "free; a store computed with threshold supports single-linkage clustering at any size"
                )
        return np.empty(element_count, dtype)


def _convert_to_array(matrix: ArrayLike) -> tuple[np.ndarray, list[str]]:
    """Return the values of `matrix` and its column names, if any. The array is empty if the conversion fails."""
    # Attributes are looked up on the type, because a DataFrame exposes each column as an instance attribute.
    convert_to_pandas = getattr(type(matrix), "to_pandas", None)
    try:
        table = convert_to_pandas(matrix) if convert_to_pandas else matrix
        if hasattr(type(table), "columns") and hasattr(type(table), "to_numpy"):
            return table.to_numpy(), [str(name) for name in table.columns]  # type: ignore[union-attr]
        return np.asarray(table), []
    except ValueError:
        return np.empty(0), []


def _is_symmetric_matrix(array: np.ndarray) -> bool:
    """Return whether `array` is a non-empty, numeric and exactly symmetric matrix."""
    if array.ndim != 2 or array.shape[0] != array.shape[1] or not array.size or array.dtype.kind not in "fiu":
        return False
    blocks = [slice(start, start + _SYMMETRY_BLOCK_SIZE) for start in range(0, len(array), _SYMMETRY_BLOCK_SIZE)]
    return all(
        np.array_equal(array[rows, columns], array[columns, rows].T)
        for index, rows in enumerate(blocks)
        for columns in blocks[index:]
    )
