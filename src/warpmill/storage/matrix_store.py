"""Read a matrix store. Every read is validated against the checksums that the store records."""

import base64
import hashlib
import json
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.core.tiles import Tile, TileKeys
from warpmill.core.top_k import get_worst_value
from warpmill.storage.backends import read_bytes
from warpmill.storage.chunks import read_verified_checksum
from warpmill.storage.groups import REPAIR_HINT, ValidatedGroup
from warpmill.storage.layout import LENGTH_ARRAY, ROOT_METADATA, TEXT_ARRAYS, VALUE_ARRAYS
from warpmill.storage.locations import parse_location
from warpmill.storage.matrix_reader import DEFAULT_BATCH_SIZE, MatrixReader
from warpmill.storage.matrix_writer import compute_text_digest, format_row_digest, get_chunk_name
from warpmill.storage.sources import read_root_metadata
from warpmill.storage.workspace import IO_THREAD_COUNT

if TYPE_CHECKING:
    import xarray

_MAX_SAMPLE_BYTES = 2e9
_MAX_LISTED_ERRORS = 5


class MatrixStore(MatrixReader):
    """A validating reader of the matrix store at `location`.

    A store with a missing chunk is rejected at once, unless `allow_missing_chunks` is set.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        batch_size: int = DEFAULT_BATCH_SIZE,
        *,
        allow_missing_chunks: bool = False,
    ) -> None:
        location = parse_location(location)
        self._group = ValidatedGroup(location, "matrix")
        arrays = self._group.arrays
        with wrap_read_errors(location, "its metadata"):
            super().__init__(location, self._group.attributes, batch_size)
            self.layout = next(layout for layout, names in VALUE_ARRAYS.items() if names[-1] in arrays)
            self.shape = (arrays["query"].size, arrays["reference"].size)
            self._values = arrays[VALUE_ARRAYS[self.layout][-1]]
            self._tile_record: dict = self._values.attrs.asdict()["tiles"]  # type: ignore[assignment]
            self.tile_keys = TileKeys.from_json(self._tile_record)
            self._group.zarr_store.checksums = self._decode_checksums()
        self.dtype = self._values.dtype
        self.value_count = self._values.size
        self._chunk_row_count = self._values.chunks[0]
        if not allow_missing_chunks:
            self._group.check_chunks_exist()

    def describe_value_arrays(self) -> list[str]:
        arrays = {name: self._group.arrays[name] for name in VALUE_ARRAYS[self.layout]}
        return [f"{name}: {array.dtype} {array.shape}" for name, array in arrays.items()]

    def has_labels(self, role: str) -> bool:
        return f"{role}_label" in self._group.arrays

    def read_lengths(self) -> np.ndarray | None:
        return self._group.read_array(LENGTH_ARRAY) if LENGTH_ARRAY in self._group.arrays else None

    def open_dataset(self) -> "xarray.Dataset":
        """Return the store as a lazy dataset. A chunk of a full matrix is validated when it is loaded."""
        import xarray

        self._check_sparse_rows()
        for name in self._list_text_arrays():
            self._read_valid_strings(name)
        with wrap_read_errors(self.location):
            return xarray.open_zarr(self._group.zarr_store)

    def sample_values(self, max_count: int) -> np.ndarray:
        """Return about `max_count` values, from evenly spaced rows of a store of neighbours or pairs."""
        self._check_sparse_rows()
        step = max(-(-self.value_count // max_count), 1)
        samples = [batch["value"][::step].flatten() for batch in self._iter_all_rows()]
        values = np.concatenate([np.empty(0, self.dtype), *samples])
        return values[abs(values) != get_worst_value(self.dtype)]  # A missing neighbour has the worst value.

    def list_sample_candidates(self, axis: int, max_bytes: float = _MAX_SAMPLE_BYTES) -> np.ndarray:
        """Return the indices along `axis` of a full matrix for which `read_submatrix` reads at most `max_bytes`.

        A chunk is read in full to validate it. So for a large matrix, these are the indices of evenly spaced chunks.
        """
        indices = np.arange(self.shape[axis])
        chunk_length = self._values.chunks[axis]
        chunk_count = -(-len(indices) // chunk_length)
        readable_chunk_count = max_bytes / (math.prod(self._values.chunks) * self.dtype.itemsize)
        other_chunk_count = -(-self.shape[1 - axis] // self._values.chunks[1 - axis])
        max_chunk_count = int(max(math.sqrt(readable_chunk_count), readable_chunk_count / other_chunk_count, 1))
        selected_chunks = np.linspace(0, chunk_count - 1, min(chunk_count, max_chunk_count)).round()
        return indices[np.isin(indices // chunk_length, selected_chunks)]

    def read_submatrix(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the values of a full matrix at the cross product of `rows` and `columns`."""
        with wrap_read_errors(self.location, "the array matrix, which is corrupt"):
            return np.asarray(self._values.oindex[rows, columns])

    def find_valid_chunk(self, tile: Tile) -> str | None:
        """Return the location of the chunk of `tile` in a full matrix, or None if it fails validation."""
        name = get_chunk_name(tile)
        return None if self._find_chunk_error(name) else f"{self.location}/{name}"

    def has_valid_rows(self, query_chunk: int) -> bool:
        """Return whether the neighbours or pairs of `query_chunk` match their stored digest."""
        digest = hashlib.sha256()
        try:
            for batch in self.iter_rows(query_chunk):
                digest.update(batch.tobytes())
        except WarpmillError:
            return False
        return format_row_digest(digest.hexdigest()) == self._tile_record["rows"][query_chunk][1]

    def iter_rows(self, query_chunk: int) -> Iterator[np.ndarray]:
        """Yield the neighbours or pairs of `query_chunk` as structured arrays. See `has_valid_rows`."""
        chunk_start, chunk_stop = self._row_offsets[query_chunk : query_chunk + 2]
        rows_per_batch = max(self._batch_size // max(math.prod(self._values.shape[1:]), 1), 1)
        fields, array_names = zip(*self._tile_record["arrays"], strict=True)
        for start in range(chunk_start, chunk_stop, rows_per_batch):
            selection = slice(start, min(start + rows_per_batch, chunk_stop))
            yield np.rec.fromarrays([self._group.read_array(name, selection) for name in array_names], names=fields)

    def verify_chunks(self) -> int:
        """Return the number of chunks, or raise a WarpmillError that lists the corrupt entries."""
        chunk_names = list(self._group.iter_chunk_names())
        with ThreadPoolExecutor(IO_THREAD_COUNT) as pool:
            errors = list(filter(None, pool.map(self._find_chunk_error, chunk_names)))
        errors += self._find_metadata_errors()
        errors += [f"the tiles of row {row} do not match their stored digest" for row in self._invalid_query_chunks]
        if errors:
            listed_errors = ", ".join(errors[:_MAX_LISTED_ERRORS])
            if len(errors) > _MAX_LISTED_ERRORS:
                listed_errors += f", and {len(errors) - _MAX_LISTED_ERRORS:,} more"
            raise WarpmillError(f"{self.location}: {listed_errors}; {REPAIR_HINT}")
        for name in self._list_text_arrays():
            self._read_valid_strings(name)
        return len(chunk_names)

    def _decode_checksums(self) -> dict[str, int]:
        if self.layout != "matrix":
            return {}
        row_count = len(self._tile_record["chunks"][0])
        checksums = np.frombuffer(base64.b64decode(self._tile_record["crc32c"]), "<u4").reshape(row_count, -1)
        return {get_chunk_name(Tile(*index)): int(checksum) for index, checksum in np.ndenumerate(checksums)}

    def _list_text_arrays(self) -> list[str]:
        return [name for name in TEXT_ARRAYS if name in self._group.arrays]

    def _read_array(self, name: str, rows: slice) -> np.ndarray:
        self._check_sparse_rows()
        return self._group.read_array(name, rows)

    def _read_valid_strings(self, name: str) -> list[str]:
        strings = self._group.read_array(name).tolist()
        expected_digest = self._tile_record.get("texts", {}).get(name)  # Stores of release 0.1 record none.
        if expected_digest and compute_text_digest(strings) != expected_digest:
            raise WarpmillError(f"{self.location}: the array {name} was changed after it was written; {REPAIR_HINT}")
        return strings

    @cached_property
    def _row_offsets(self) -> list[int]:
        return list(accumulate((row_count for row_count, _ in self._tile_record.get("rows", ())), initial=0))

    @cached_property
    def _invalid_query_chunks(self) -> list[int]:
        return [row for row in range(len(self._row_offsets) - 1) if not self.has_valid_rows(row)]

    def _iter_all_rows(self) -> Iterator[np.ndarray]:
        for query_chunk in range(len(self._row_offsets) - 1):
            yield from self.iter_rows(query_chunk)

    def _check_sparse_rows(self) -> None:
        if self._invalid_query_chunks:
            self.verify_chunks()

    def _find_chunk_error(self, name: str) -> str | None:
        location = f"{self.location}/{name}"
        expected_checksum = self._group.zarr_store.checksums.get(name)
        subject = name
        if expected_checksum is not None:
            row, column = name.split("/")[2:]
            subject = f"tile ({row}, {column}) in {name}"
        checksum = read_verified_checksum(location)
        if checksum is None:
            return f"{subject} is missing" if read_bytes(location) is None else f"{subject} is corrupt"
        if expected_checksum not in (None, checksum):
            return f"{subject} was changed after it was computed"
        return None

    def _find_metadata_errors(self) -> list[str]:
        """Return a message for each array whose metadata is missing or differs from the consolidated metadata."""
        root_metadata = read_root_metadata(self.location) or {}
        consolidated_metadata = (root_metadata.get("consolidated_metadata") or {}).get("metadata", {})
        errors = []
        for name in self._group.arrays:
            metadata = read_root_metadata(f"{self.location}/{name}")
            if metadata is None or json.dumps(metadata, sort_keys=True) != json.dumps(
                consolidated_metadata.get(name, metadata), sort_keys=True
            ):
                errors.append(f"{name}/{ROOT_METADATA} is missing or corrupt")
        return errors


def read_user_attributes(location: str) -> dict:
    """Return the root attributes of the store at `location`, except those that identify its format."""
    attributes = (read_root_metadata(location) or {}).get("attributes") or {}
    return {key: value for key, value in attributes.items() if key not in ("warpmill_store", "format_version")}
