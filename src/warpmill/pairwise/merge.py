"""Merge the checkpoints of a plan into a staged store."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from warpmill.core.errors import WarpmillError
from warpmill.core.tiles import Tile
from warpmill.pairwise.plan import TilePlan
from warpmill.pairwise.reducers import SparseReducer
from warpmill.storage.chunks import read_verified_checksum
from warpmill.storage.matrix_writer import MatrixWriter, get_chunk_name
from warpmill.storage.workspace import IO_THREAD_COUNT, Workspace


def merge_checkpoints(
    plan: TilePlan, workspace: Workspace, path: Path, attributes: Mapping[str, JsonValue]
) -> dict[str, str]:
    """Write a store at `path`, and return the locations of the chunks that must be linked into it, by name.

    The checkpoints of a full matrix are its chunks, so they are never rewritten.
    """
    writer = MatrixWriter(path, attributes, plan.collections, plan.keys)
    reducer = plan.reducer
    if not isinstance(reducer, SparseReducer):
        checkpoints = _find_checkpoints(plan, workspace, plan.grid.list_tiles(upper_triangle=False))
        writer.write_dense_metadata(plan.grid, reducer.dtype, [checksum for _, checksum in checkpoints.values()])
        return {get_chunk_name(tile): location for tile, (location, _) in checkpoints.items()}
    shape, query_chunks = merge_sparse_fragments(plan, workspace)
    writer.write_sparse_arrays(reducer.layout, shape, reducer.dtype, query_chunks)
    return {}


def merge_sparse_fragments(
    plan: TilePlan, workspace: Workspace
) -> tuple[tuple[int, ...], Iterator[Iterator[np.ndarray]]]:
    """Return the shape of the neighbours or pairs of `plan` in `workspace`, and the batches of each query chunk."""
    reducer = plan.reducer
    assert isinstance(reducer, SparseReducer)
    source_tiles = list(map(reducer.list_source_tiles, range(plan.grid.count_chunks(0))))
    checkpoints = _find_checkpoints(plan, workspace, [tile for tiles in source_tiles for tile in tiles])
    shape = reducer.get_result_shape(location for location, _ in checkpoints.values())
    query_chunks = (
        reducer.merge_fragments(query_chunk, {tile: checkpoints[tile][0] for tile in tiles})
        for query_chunk, tiles in enumerate(source_tiles)
    )
    return shape, query_chunks


def _find_checkpoints(plan: TilePlan, workspace: Workspace, fragments: list[Tile]) -> dict[Tile, tuple[str, int]]:
    """Return the checkpoint location in `workspace` and the verified checksum of each of `fragments`."""

    def find_checkpoint(fragment: Tile) -> tuple[str, int]:
        for key in (plan.get_fragment_key(fragment), plan.get_extracted_key(fragment)):
            location = workspace.get_checkpoint_location(key)
            checksum = read_verified_checksum(location)
            if checksum is not None:
                return location, checksum
        raise WarpmillError(
            f"{workspace.target}: the checkpoint of tile {tuple(fragment)} is missing or corrupt; "
            "rerun the command to compute it"
        )

    with ThreadPoolExecutor(IO_THREAD_COUNT) as pool:
        return dict(zip(fragments, pool.map(find_checkpoint, fragments), strict=True))
