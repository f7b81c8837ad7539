"""The inputs that pattern mining and pattern matching share."""

from pathlib import Path

from warpmill.execution.options import RunOptions
from warpmill.methods.patterns.miner import DEFAULT_TUNING, MiningTuning

MEMORY_PER_INPUT_BYTE = 50

type LabelNames = dict[str, dict[str, str]]


def read_label_names(path: str | None) -> LabelNames:
    """Return the new names of the vertex, edge and class labels in the table at `path`, if there is one."""
    if path is None:
        return {}
    from warpmill.formats.readers import labels

    return labels.read_label_names(Path(path))


def create_tuning(run_options: RunOptions) -> MiningTuning:
    """Return the task sizes that `run_options` specify, or the defaults."""
    task_size = run_options.mining_task_size
    return MiningTuning(work_items_per_task=task_size, positions_per_task=task_size) if task_size else DEFAULT_TUNING
