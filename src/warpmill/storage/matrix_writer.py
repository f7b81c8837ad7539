"""Write the Zarr layout of a matrix store to a local staging path."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import zarr
from pydantic import JsonValue

from warpmill.core.alphabets import count_ungapped_symbols
from warpmill.core.arrays import compute_short_digest
from warpmill.core.collection import Collection
from warpmill.core.tiles import Tile, TileGrid, TileKeys
from warpmill.storage.groups import consolidate_metadata, create_array, create_group, plan_row_chunks, write_array
from warpmill.storage.layout import DIMENSIONS, LENGTH_ARRAY, VALUE_ARRAYS

_SPARSE_CHUNK_ELEMENTS = 1 << 17


class MatrixWriter:
    """Writes a matrix store at `path`.

    The attribute `tiles` of the value array records the tile keys and the checksums of the content.

    With it, a reader detects a chunk that was replaced, and a later run reuses the tiles that have not changed.
    """

    def __init__(
        self, path: Path, attributes: Mapping[str, JsonValue], collections: Sequence[Collection], keys: TileKeys
    ) -> None:
        self._path = path
        self.group = create_group(path, "matrix", attributes)
        self._keys = keys
        self._text_digests: dict[str, str] = {}
        coordinates = []
        for role, records in (("query", collections[0]), ("reference", collections[-1])):
            self._write_strings(role, role, records.ids)
            if records.labels:
                coordinates.append(f"{role}_label")
                self._write_strings(f"{role}_label", role, records.labels)
        if len(collections) == 1 and collections[0].kind == "sequences":
            coordinates.append(LENGTH_ARRAY)
            write_array(self.group, LENGTH_ARRAY, ("query",), count_ungapped_symbols(collections[0]))
        # This attribute makes xarray use these arrays as coordinates.
        self._array_attributes: dict = {"coordinates": " ".join(coordinates)} if coordinates else {}

    def write_dense_metadata(self, grid: TileGrid, dtype: np.dtype, checksums: Sequence[int]) -> None:
        """Write the metadata of a full matrix on `grid`, without its chunks. `checksums` are in row-major order."""
        array = create_array(self.group, "matrix", DIMENSIONS["matrix"], grid.shape, dtype, grid.chunk_shape)
        encoded_checksums = base64.b64encode(np.array(checksums, "<u4").tobytes()).decode()
        self._write_tile_record(array, {"crc32c": encoded_checksums})

    def write_sparse_arrays(
        self, layout: str, shape: tuple[int, ...], dtype: np.dtype, query_chunks: Iterable[Iterable[np.ndarray]]
    ) -> None:
        """Write the arrays of `layout`. Each of `query_chunks` is an iterable of batches of structured `dtype`."""
        array_names = dict(zip(dtype.names or (), VALUE_ARRAYS[layout], strict=True))
        chunk_shape = plan_row_chunks(shape, _SPARSE_CHUNK_ELEMENTS)
        arrays = {}
        for field, name in array_names.items():
            array = create_array(self.group, name, DIMENSIONS[layout], shape, dtype[field], chunk_shape)
            arrays[field] = array.update_attributes(self._array_attributes)
        row_records = []
        offset = 0
        for batches in query_chunks:
            chunk_offset = offset
            digest = hashlib.sha256()
            for batch in batches:
                digest.update(batch.tobytes())
                for field, array in arrays.items():
                    array[offset : offset + len(batch)] = batch[field]
                offset += len(batch)
            row_records.append((offset - chunk_offset, format_row_digest(digest.hexdigest())))
        self._write_tile_record(arrays["value"], {"arrays": list(array_names.items()), "rows": row_records})

    def _write_strings(self, name: str, dimension: str, strings: list[str]) -> None:
        write_array(self.group, name, (dimension,), strings)
        self._text_digests[name] = compute_text_digest(strings)

    def _write_tile_record(self, array: zarr.Array, checksums: Mapping[str, object]) -> None:
        record = {**self._keys.to_json(), **checksums, "texts": self._text_digests}
        array.update_attributes({**self._array_attributes, "tiles": json.loads(json.dumps(record))})
        consolidate_metadata(self._path)


def get_chunk_name(tile: Tile) -> str:
    """Return the relative name of the chunk that contains `tile` in a full matrix."""
    return f"matrix/c/{tile.row}/{tile.column}"


def format_row_digest(sha256: str) -> str:
    """Truncate the hexadecimal digest `sha256` to the 128 bits that a store records."""
    return sha256[:32]


def compute_text_digest(strings: list[str]) -> str:
    return compute_short_digest("\0".join(strings).encode(errors="surrogatepass"))
