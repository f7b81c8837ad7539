"""Find the reusable tiles: those of an unfinished run, and those in the store that is being replaced."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from warpmill.core.errors import WarpmillError
from warpmill.core.tiles import Tile, TileKeys
from warpmill.pairwise.plan import TilePlan, compute_records_digest
from warpmill.pairwise.progress import read_unfinished_keys
from warpmill.pairwise.reducers import SparseReducer, TopKReducer
from warpmill.storage.matrix_store import MatrixStore
from warpmill.storage.workspace import IO_THREAD_COUNT, Workspace

_MAX_TILE_SIZE_RATIO = 4  # Above this ratio of planned to previous tile size, the previous size is not reused.


def open_previous_store(location: str) -> MatrixStore | None:
    """Return the store at `location`, or None if it is missing or has corrupt metadata."""
    try:
        return MatrixStore(location, allow_missing_chunks=True)
    except WarpmillError:
        return None


def reuse_tile_size(plan: TilePlan, workspace: Workspace, previous_store: MatrixStore | None) -> TilePlan:
    """Return `plan` with the tile size of the run in `workspace` or of `previous_store`, if they share tiles."""
    unfinished_keys = read_unfinished_keys(workspace)
    stored_keys = previous_store.tile_keys if previous_store else None
    for previous_keys in filter(None, (unfinished_keys, stored_keys)):
        tile_size = previous_keys.tile_size
        is_too_small = tile_size < plan.grid.tile_size // _MAX_TILE_SIZE_RATIO
        is_too_large = tile_size > plan.grid.block_size and not isinstance(plan.reducer, SparseReducer)
        if not is_too_small and not is_too_large:
            candidate = plan if tile_size == plan.grid.tile_size else plan.replace_tile_size(tile_size)
            if _has_common_tiles(previous_keys, candidate.keys):
                return candidate
    return plan


def find_missing_tiles(
    plan: TilePlan, tiles: Sequence[Tile], workspace: Workspace, previous_store: MatrixStore | None, *, dry_run: bool
) -> list[Tile]:
    """Return those of `tiles` that must be computed. Except in a dry run, reused fragments become checkpoints."""
    fragment_keys = {
        fragment: (plan.get_fragment_key(fragment), plan.get_extracted_key(fragment))
        for tile in tiles
        for fragment in plan.reducer.list_fragments(tile)
    }
    valid_keys = workspace.find_valid_checkpoints(key for keys in fragment_keys.values() for key in keys)
    missing_fragments = {fragment for fragment, keys in fragment_keys.items() if valid_keys.isdisjoint(keys)}
    if previous_store and previous_store.tile_keys and previous_store.layout == plan.reducer.layout:
        reuse_fragments = _extract_sparse_fragments if previous_store.reduced else _link_dense_fragments
        target_workspace = None if dry_run else workspace
        reused_fragments = reuse_fragments(
            plan, sorted(missing_fragments), previous_store, previous_store.tile_keys, target_workspace
        )
        missing_fragments -= reused_fragments
        if reused_fragments and not dry_run:
            workspace.record_devices(previous_store.attributes.get("devices", ()))
    return [tile for tile in tiles if not missing_fragments.isdisjoint(plan.reducer.list_fragments(tile))]


def _has_common_tiles(previous_keys: TileKeys, keys: TileKeys) -> bool:
    if previous_keys.settings != keys.settings or len(previous_keys.chunks) != len(keys.chunks):
        return False
    return all(
        set(previous_digests) & set(current_digests)
        for previous_digests, current_digests in zip(previous_keys.chunks, keys.chunks, strict=True)
    )


def _link_dense_fragments(
    plan: TilePlan, fragments: list[Tile], store: MatrixStore, store_keys: TileKeys, workspace: Workspace | None
) -> set[Tile]:
    """Return the `fragments` that have a valid chunk in `store`, and link those chunks into any `workspace`.

    Chunks are looked up by content key, so a chunk is reused even if its record indices have changed.
    """
    store_tiles = {
        store_keys.compute_key(Tile(row, column)): Tile(row, column)
        for row in range(len(store_keys.chunks[0]))
        for column in range(len(store_keys.chunks[-1]))
    }

    def link_fragment(fragment: Tile) -> bool:
        key = plan.get_fragment_key(fragment)
        location = store.find_valid_chunk(store_tiles[key]) if key in store_tiles else None
        if location and workspace:
            workspace.link_checkpoint(key, location)
        return location is not None

    with ThreadPoolExecutor(IO_THREAD_COUNT) as pool:
        results = pool.map(link_fragment, fragments)
        return {fragment for fragment, is_linked in zip(fragments, results, strict=True) if is_linked}


def _extract_sparse_fragments(
    plan: TilePlan, fragments: list[Tile], store: MatrixStore, store_keys: TileKeys, workspace: Workspace | None
) -> set[Tile]:
    """Return the `fragments` that can be extracted from `store`, and write them to any `workspace`.

    They contain only the entries that the merge retained, so they have separate keys.
    """
    reducer = plan.reducer
    if not isinstance(reducer, SparseReducer) or not _is_extractable(plan, store_keys):
        return set()
    unchanged_fragments = (
        fragment
        for fragment in fragments
        if store_keys.has_tile(fragment) and store_keys.compute_key(fragment) == plan.get_fragment_key(fragment)
    )
    extracted_fragments = set()
    for query_chunk, row_fragments in groupby(unchanged_fragments, key=lambda fragment: fragment.row):
        if store.has_valid_rows(query_chunk):
            for fragment in row_fragments:
                extracted_fragments.add(fragment)
                if workspace:
                    batches = (reducer.extract_fragment(fragment, batch) for batch in store.iter_rows(query_chunk))
                    workspace.write_checkpoint(plan.get_extracted_key(fragment), batches)
    return extracted_fragments


def _is_extractable(plan: TilePlan, store_keys: TileKeys) -> bool:
    keys = plan.keys
    if (store_keys.settings, store_keys.tile_size, len(store_keys.chunks)) != (
        keys.settings,
        keys.tile_size,
        len(keys.chunks),
    ):
        return False
    if not isinstance(plan.reducer, TopKReducer):
        return True
    # A stored neighbour may have displaced one that was not stored, so all previous references must be unchanged.
    reference = plan.collections[-1]
    previous_count = store_keys.shape[1]
    *full_chunks, last_chunk = store_keys.chunks[-1]
    if len(reference) < previous_count or full_chunks != keys.chunks[-1][: len(full_chunks)]:
        return False
    return last_chunk == compute_records_digest(
        reference.slice_records(len(full_chunks) * keys.tile_size, previous_count)
    )
