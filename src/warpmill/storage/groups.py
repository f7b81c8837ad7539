"""Zarr v3 groups as warpmill writes them: with a format version, every chunk present, and a checksum on each."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
import zarr
from pydantic import JsonValue
from zarr.abc.store import ByteRequest, Store
from zarr.codecs import Crc32cCodec
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import LocalStore, WrapperStore

from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.storage.backends import open_backend
from warpmill.storage.chunks import CHECKSUM_BYTES, encode_checksum
from warpmill.storage.layout import ARRAY_NAMES, is_store_entry
from warpmill.storage.sources import read_store_type

FORMAT_VERSION = 1
DEFAULT_CHUNK_ELEMENTS = 1 << 20
REPAIR_HINT = "rerun the command that wrote the store, which reuses the valid chunks"


class _StagingStore(LocalStore):
    """A store that only one run writes. Zarr's exclusive write needs hard links, which some file systems lack."""

    async def set_if_not_exists(self, key: str, value: Buffer) -> None:
        if not await self.exists(key):
            await self.set(key, value)


def create_group(path: Path, store_type: str, attributes: Mapping[str, JsonValue]) -> zarr.Group:
    identification = {"warpmill_store": store_type, "format_version": FORMAT_VERSION}
    return zarr.create_group(_StagingStore(path), zarr_format=3, attributes={**identification, **attributes})


def create_array(
    group: zarr.Group,
    name: str,
    dimensions: Sequence[str],
    shape: tuple[int, ...],
    dtype: npt.DTypeLike,
    chunk_shape: tuple[int, ...],
) -> zarr.Array:
    return group.create_array(
        name,
        shape=shape,
        dtype=dtype,
        chunks=chunk_shape,
        compressors=[Crc32cCodec()],
        fill_value=np.nan if np.dtype(dtype).kind == "f" else None,
        dimension_names=dimensions,
        config={"write_empty_chunks": True},
    )


def plan_row_chunks(shape: tuple[int, ...], element_count: int = DEFAULT_CHUNK_ELEMENTS) -> tuple[int, ...]:
    """Return a chunk shape for `shape` with complete rows: at most `element_count` elements, or a single row."""
    row_shape = tuple(max(length, 1) for length in shape[1:])
    row_count = min(shape[0], element_count // math.prod(row_shape))
    return (max(row_count, 1), *row_shape)


def write_array(group: zarr.Group, name: str, dimensions: Sequence[str], values: np.ndarray | list[str]) -> None:
    if isinstance(values, list):
        values = np.array(values, np.dtypes.StringDType())
    array = create_array(group, name, dimensions, values.shape, values.dtype, plan_row_chunks(values.shape))
    array[...] = values


def consolidate_metadata(path: Path) -> None:
    """Consolidate the metadata of the store at `path`, and suppress Zarr's warning about it.

    xarray warns about a store whose metadata is not consolidated.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(_StagingStore(path))


class ValidatingStore(WrapperStore[Store]):
    """Rejects a missing chunk, which Zarr would read as the fill value, and one that differs from `checksums`.

    The crc32c codec then checks each chunk against the checksum in its last bytes.
    """

    def __init__(self, store: Store, location: str = "", checksums: dict[str, int] | None = None) -> None:
        super().__init__(store)
        self.location = location
        self.checksums = checksums or {}

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        return self._validate_chunk(key, await super().get(key, prototype, byte_range), byte_range)

    def get_sync(
        self, key: str, *, prototype: BufferPrototype | None = None, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        return self._validate_chunk(key, super().get_sync(key, prototype=prototype, byte_range=byte_range), byte_range)

    def _with_store(self, store: Store) -> "ValidatingStore":
        return ValidatingStore(store, self.location, self.checksums)

    def _validate_chunk(self, key: str, content: Buffer | None, byte_range: ByteRequest | None) -> Buffer | None:
        if content is None and "/c/" in key and is_store_entry(key):
            raise WarpmillError(f"{self.location}: {key} is missing; {REPAIR_HINT}")
        if content is not None and byte_range is None and key in self.checksums:
            stated_checksum = content[-CHECKSUM_BYTES:].to_bytes()
            if stated_checksum != encode_checksum(self.checksums[key]):
                raise WarpmillError(f"{self.location}: {key} was changed after it was computed; {REPAIR_HINT}")
        return content


class ValidatedGroup:
    """A store of type `store_type`, opened for reading. Any failure to read it raises a WarpmillError."""

    def __init__(self, location: str, store_type: str) -> None:
        self.location = location
        backend = open_backend(location)
        if read_store_type(location) != store_type:
            if not backend.list_files(location):
                raise WarpmillError(f"{location}: no such store")
            raise WarpmillError(f"{location}: this is not a warpmill {store_type} store, or its zarr.json is corrupt")
        self.zarr_store = ValidatingStore(backend.open_zarr_store(location), location)
        with wrap_read_errors(location, "its metadata"):
            group = zarr.open_group(self.zarr_store, mode="r")
            self.attributes: dict = group.attrs.asdict()
            version = self.attributes.get("format_version")
            if version != FORMAT_VERSION:
                raise WarpmillError(f"{location}: format version {version} requires a newer warpmill release")
            self.arrays = {name: array for name, array in sorted(group.arrays()) if name in ARRAY_NAMES}

    def read_array(self, name: str, selection: slice = slice(None)) -> np.ndarray:
        """Return the rows `selection` of the array `name`."""
        with wrap_read_errors(self.location, f"the array {name}, which is corrupt"):
            return np.asarray(self.arrays[name][selection])

    def read_strings(self, name: str) -> list[str] | None:
        """Return the array `name` as a list, or None if the store has no such array."""
        return self.read_array(name).tolist() if name in self.arrays else None

    def iter_chunk_names(self) -> Iterator[str]:
        """Yield the relative name of every chunk that the store must have."""
        for name, array in self.arrays.items():
            chunk_counts = [
                -(-length // chunk_length) for length, chunk_length in zip(array.shape, array.chunks, strict=True)
            ]
            for index in np.ndindex(*chunk_counts):
                yield "/".join([name, "c", *map(str, index)])

    def check_chunks_exist(self) -> None:
        existing_names = open_backend(self.location).list_files(self.location)
        for name in self.iter_chunk_names():
            if name not in existing_names:
                raise WarpmillError(f"{self.location}: {name} is missing; {REPAIR_HINT}")
