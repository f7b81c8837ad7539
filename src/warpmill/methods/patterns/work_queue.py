"""Distribute the work items of a `SearchBatch` among CPU threads, which claim them from a shared counter.

The cost of a work item varies widely, so the claims must be small. As tasks of a thread pool, they would spend more
time waiting for the GIL than searching.
"""

import numpy as np
from llvmlite import ir
from numba import types

from warpmill.drivers.cpu.scalars import IntrinsicDefinition, compile_inline, define_intrinsic
from warpmill.methods.patterns.adjacency import find_lower_bound

_CLAIM_SIZE = 1  # The index of the claim size in a queue. Its first element is the next work index.
_CLAIMS_PER_THREAD = 64
_MAX_CLAIM_SIZE = 64


def create_work_queue(work_item_count: int, thread_count: int) -> np.ndarray:
    """Return a queue of `work_item_count` items for `thread_count` threads."""
    claim_size = min(work_item_count // (_CLAIMS_PER_THREAD * thread_count) + 1, _MAX_CLAIM_SIZE)
    return np.array([0, claim_size], np.int64)


@compile_inline
def claim_work_items(queue: np.ndarray, work_offsets: np.ndarray) -> tuple[int, int, int]:
    """Claim a range of `queue`, which is empty at the end. Return its search in `work_offsets`, its start and stop."""
    start = _fetch_add(queue.ctypes.data, queue[_CLAIM_SIZE])
    stop = min(start + queue[_CLAIM_SIZE], work_offsets[-1])
    search_stop = find_lower_bound(work_offsets, np.int64(0), len(work_offsets) - 1, min(start + 1, stop))
    return search_stop - 1, start, stop


@define_intrinsic
def _fetch_add(typing_context: object, address: types.Type, increment: types.Type) -> IntrinsicDefinition:
    """Atomically add `increment` to the int64 at `address`, and return its previous value."""

    def emit_addition(context: object, builder: ir.IRBuilder, signature: object, arguments: list[ir.Value]) -> ir.Value:
        pointer = builder.inttoptr(arguments[0], arguments[1].type.as_pointer())
        return builder.atomic_rmw("add", pointer, arguments[1], "monotonic")

    return types.int64(types.uintp, types.int64), emit_addition
