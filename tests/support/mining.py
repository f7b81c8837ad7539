"""Label graphs, and mine patterns directly with a `Miner`, whose tuning the public function does not expose."""

from itertools import cycle

import numpy as np

from warpmill.methods.patterns.factory import create_miner
from warpmill.methods.patterns.options import PatternOptions
from warpmill.methods.patterns.table import create_pattern_table

THREAD_COUNT = 2


def label_vertices(graph, labels="a"):
    """Assign `labels` cyclically to the vertices of the NetworkX `graph`, and return `graph`."""
    for vertex, label in zip(graph, cycle(labels)):
        graph.nodes[vertex]["label"] = label
    return graph


def mine_with_tuning(records, min_support, tuning, *, device, **raw_options):
    """Return the same DataFrame as `warpmill.mine_patterns`, computed from `records` with the sizes in `tuning`."""
    options = PatternOptions.parse_values({"min_support": min_support, **raw_options})
    miner = create_miner(records, options, {}, tuning)
    worker = miner.create_worker(device, THREAD_COUNT)
    levels = []
    while len(levels) != miner.max_level:
        level_parts = [
            miner.filter_frequent_patterns(context, worker(task, None))
            for _, context, task in miner.generate_tasks(levels, THREAD_COUNT)
        ]
        if not any(len(part["support"]) for part in level_parts):
            break
        levels.append({key: np.concatenate([part[key] for part in level_parts]) for key in level_parts[0]})
    return create_pattern_table(miner, levels, options.resolve_min_support(len(records)), THREAD_COUNT).to_pandas()
