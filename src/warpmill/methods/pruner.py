"""The interface between a metric and the pruning stage, which computes only the pairs that a result can contain.

A *signed value* is a value of the measure, negated if higher is closer, so that the lower of two is always the closer.
A *cost* is a time on the pruner's device, in units of the dense kernel's time for an average pair of the same batches.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.drivers.base import Device


class PairList(NamedTuple):
    """Pairs of records, as two int32 arrays of their indices in the query batch and in the reference batch."""

    query_indices: DeviceArray
    reference_indices: DeviceArray


class Limits(NamedTuple):
    """The inclusive limits on the signed values of each query record and each reference record, in float64.

    The pair (i, j) is *required* if its signed value is at most `max(query[i], reference[j])`. A limit can be infinite
    with either sign. The pruning stage lowers limits in place whenever it has computed a batch of candidates.
    """

    query: DeviceArray
    reference: DeviceArray


class Candidates(NamedTuple):
    """A batch of `pairs`. `cost` estimates the work to find them, plus the work of `compute_pairs` on them.

    `values` is the result of `compute_pairs`, if the search has already computed it.
    """

    pairs: PairList
    cost: float
    values: DeviceArray | None = None


class Pruner[BatchT](ABC):
    """The bounds of a metric and its kernel over a list of pairs, on one device. All arrays are on that device.

    Threads may share it and its batches, if each works within `device.open_session()`.
    """

    device: Device

    @abstractmethod
    def load_batch(self, records: Collection) -> BatchT:
        """Encode `records`, and compute the summaries that the bounds require."""

    @abstractmethod
    def find_seeds(self, query: BatchT, reference: BatchT, seed_count: int) -> Iterator[Candidates]:
        """Yield references that are probably close to each query. `seed_count` distinct ones give it a finite limit.

        Seeds only set the initial limits of a neighbour search, so they are optional and affect no result.
        """

    @abstractmethod
    def find_candidates(self, query: BatchT, reference: BatchT | None, limits: Limits) -> Iterator[Candidates]:
        """Yield every required pair exactly once, and few other pairs, in batches of bounded memory and cost.

        If `reference` is None, yield only pairs i < j of `query`. Both fields of `limits` are then the same array.
        The caller stops the iteration if the total cost exceeds that of the dense kernel.
        """

    @abstractmethod
    def compute_pairs(self, query: BatchT, reference: BatchT, pairs: PairList, limits: Limits) -> DeviceArray:
        """Return the values of `pairs` in the metric's dtype. `pairs` has any order, and may have a record with itself.

        A required pair gets exactly the dense kernel's value. Any other pair may get any value beyond its limit.
        """
