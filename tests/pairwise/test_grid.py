import numpy as np

from warpmill.core.collection import create_sequence_collection
from warpmill.core.tiles import Tile
from warpmill.execution.options import Shard
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.registry import METRIC_SPECS
from warpmill.pairwise.grid import group_tiles_into_tasks, plan_tile_grid, select_shard_tiles


def test_shards_have_equal_cost_on_ragged_input():
    costs = {Tile(0, column): cost for column, cost in enumerate(np.random.default_rng(0).lognormal(20, 1, 300))}
    shards = [select_shard_tiles(costs, Shard(index, 7)) for index in range(7)]
    assert sorted(tile for shard in shards for tile in shard) == list(costs)
    shard_costs = [sum(map(costs.get, shard)) for shard in shards]
    assert max(shard_costs) < 1.01 * min(shard_costs)


def test_tasks_preserve_tile_order_and_decrease_in_size():
    tile_seconds = {Tile(0, column): 0.0625 for column in range(1000)}
    tasks = list(group_tiles_into_tasks(tile_seconds, slot_count=4, scheduling_seconds=0.001))
    assert [tile for task in tasks for tile in task] == list(tile_seconds)
    task_sizes = list(map(len, tasks))
    assert task_sizes == sorted(task_sizes, reverse=True)
    assert (task_sizes[0], task_sizes[-1]) == (16, 1)


def test_stored_neighbor_search_has_larger_tiles_than_a_threshold_search():
    collections = [create_sequence_collection(["ACG" * 100] * 5000)]
    tile_sizes = []
    for options in ({"neighbors": 3}, {"threshold": 0.03}):
        metric = METRIC_SPECS["nw"].create_metric(NwOptions(**options), collections)
        tile_sizes.append(plan_tile_grid(metric, collections, is_stored=True, is_prunable=True).tile_size)
    assert tile_sizes == [4096, 512]
