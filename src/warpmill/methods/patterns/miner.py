"""The interface between a kind of pattern and the code that schedules, checkpoints and limits the mining.

To compute a level, the caller takes the tasks of `Miner.generate_tasks`, runs each on a worker, passes each result to
`Miner.filter_frequent_patterns`, and concatenates the returned arrays key by key. It stops at `Miner.max_level`, or
when a level is empty.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Labels
from warpmill.core.options import DeviceName
from warpmill.methods.patterns.options import PatternOptions

if TYPE_CHECKING:
    import pyarrow as pa

# The frequent patterns of one size, as numeric arrays that can be concatenated along axis 0. Besides the keys that
# are specific to its miner, a level has:
#   support        (pattern,)
#   class_support  (pattern, class)
#   parents        (pattern, removal): the index in the previous level of the pattern that remains after the removal
#                  of one edge or symbol, or NO_PARENT
#   domains        the concatenated descriptions of where each pattern occurs; needed only to compute the next level
#   domain_sizes   (pattern,): its number of elements in `domains`
# A miner whose levels mix pattern sizes replaces `parents` with these, each of shape (pattern,):
#   lengths          the size of each pattern
#   closed, maximal  its final flags
#   canonical        false for a pattern that an equivalent pattern represents in the table
type Level = dict[str, np.ndarray]

NO_PARENT = -1


class LimitReached(WarpmillError):
    """A limit prevents the next level from being computed. The completed levels are valid."""


class MiningTuning(NamedTuple):
    """Sizes that affect speed and memory use, never the patterns or their supports."""

    # The approximate number of work items (words of a domain) in a subgraph task.
    work_items_per_task: int = 1 << 22
    # The approximate number of text positions in a substring task.
    positions_per_task: int = 1 << 20
    # A level of gapped motifs that may exceed this number of positions does not store its domains.
    positions_per_level: int = 1 << 25
    # The subgraph search tries data vertices whose degree exceeds `hub_degree` last.
    hub_degree: int = 4096


DEFAULT_TUNING = MiningTuning()


class MiningWorker[TaskT, ResultT](Protocol):
    """Runs the tasks of a `Miner` on one device."""

    def __call__(self, task: TaskT, seconds: float | None) -> ResultT | None:
        """Return the result of `task`, or None if it was cancelled or exceeded the timeout `seconds`."""

    def cancel(self) -> None:
        """Request cancellation of the running task. This may be called from any thread."""


class RecordClasses(NamedTuple):
    """The class labels of the records. Unlabelled records form one class without a name."""

    codes: np.ndarray  # (record,): int32 class indices
    names: list[str]

    @property
    def class_count(self) -> int:
        """Return the length of the class axis of `class_support`."""
        return max(len(self.names), 1)


class Miner[ContextT, TaskT, ResultT](ABC):
    """The level-wise mining of one dataset.

    A `TaskT` is sent to a worker, which returns a `ResultT`. The `ContextT` of the task stays in the calling process.
    """

    options: PatternOptions  # with every "auto" resolved
    classes: RecordClasses
    max_level: int | None  # the largest pattern size to mine
    create_worker: Callable[[DeviceName, int], MiningWorker[TaskT, ResultT]]  # picklable; takes the thread count
    search_option_names: frozenset[str] = frozenset()  # options that change its levels, but only filter those of others

    @abstractmethod
    def estimate_seconds(self, device: DeviceName) -> float:
        """Return a rough estimate of the run time on one core or one GPU, according to `device`."""

    @abstractmethod
    def generate_tasks(self, levels: list[Level], thread_count: int) -> Iterator[tuple[float, ContextT, TaskT]]:
        """Yield (fraction of the level, context, task) for each task of the level that follows `levels`."""

    @abstractmethod
    def filter_frequent_patterns(self, context: ContextT, result: ResultT) -> Level:
        """Return the part of a level that a task contributes, given its `context` and `result`."""

    @abstractmethod
    def create_empty_level(self) -> Level:
        """Return a first level without patterns, with the keys that the table requires."""

    @abstractmethod
    def generate_columns(
        self, levels: list[Level], selected_rows: list[np.ndarray], thread_count: int
    ) -> "Iterator[dict[str, pa.Array]]":
        """Yield, for each of `levels`, the table columns that describe the patterns at its `selected_rows`.

        The columns are in table order, and include `pattern`, `support` and, if requested, `occurrences`.
        """


def encode_classes(labels: list[str] | None, record_count: int) -> RecordClasses:
    """Return the classes of `record_count` records with the class `labels`, if any."""
    if labels:
        return RecordClasses(*Labels.from_strings(labels))
    return RecordClasses(np.zeros(record_count, np.int32), [])


def create_empty_supports(class_count: int) -> Level:
    """Return empty `support` and `class_support` arrays for `class_count` classes."""
    return {"support": np.empty(0, np.int64), "class_support": np.empty((0, class_count), np.int64)}


def partition_by_cost(costs: np.ndarray, target_cost: int) -> list[range]:
    """Partition the indices of `costs` into non-empty ranges whose sums are about `target_cost`."""
    partition_indices = (costs.cumsum() - costs) // target_cost
    starts = np.flatnonzero(np.diff(partition_indices, prepend=-1)).tolist()
    return [range(start, stop) for start, stop in pairwise([*starts, len(costs)])]
