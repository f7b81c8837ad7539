"""The plan file in a workspace, which describes an unfinished run to `warpmill status` and to a later run."""

from warpmill.core.tiles import TileKeys
from warpmill.pairwise.plan import EXTRACTED_KEY_SEPARATOR, TilePlan
from warpmill.storage.workspace import Workspace


def record_plan(plan: TilePlan, workspace: Workspace) -> None:
    """Write the keys of `plan`, and the key of the last fragment of each tile, to `workspace`."""
    last_keys = [plan.get_fragment_key(plan.reducer.list_fragments(tile)[-1]) for tile in plan.costs]
    workspace.write_plan({"pieces": last_keys, "recipe": plan.keys.to_json()})


def read_unfinished_keys(workspace: Workspace) -> TileKeys | None:
    return TileKeys.from_json(workspace.read_plan().get("recipe"))


def count_completed_tiles(workspace: Workspace) -> tuple[int, int]:
    """Return the completed and total tile counts of `workspace`. Both are 0 if no run is unfinished."""
    last_keys = workspace.read_plan().get("pieces", [])
    existing_keys = {key.partition(EXTRACTED_KEY_SEPARATOR)[0] for key in workspace.list_checkpoints()}
    return sum(key in existing_keys for key in last_keys), len(last_keys)
