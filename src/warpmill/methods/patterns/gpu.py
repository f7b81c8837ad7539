"""The embedding search on the GPU: the host side of `kernels/patterns.cuh`."""

import cupy
import cupyx
import numpy as np

from warpmill.drivers.gpu.runtime import (
    THREADS_PER_BLOCK,
    WARP_SIZE,
    GpuDevice,
    load_kernel,
    pack_struct_argument,
    query_device_resources,
    synchronize_stream,
)
from warpmill.methods.patterns.graph_index import RankedGraph
from warpmill.methods.patterns.plans import generate_cuda_source
from warpmill.methods.patterns.search_batch import COUNT, SearchBatch

_BLOCKS_PER_MULTIPROCESSOR = 8
_WARPS_PER_BLOCK = THREADS_PER_BLOCK // WARP_SIZE
# A warp claims up to _MAX_CLAIM_SIZE work items per atomic operation. About _CLAIMS_PER_WARP claims balance the load.
_CLAIMS_PER_WARP = 16
_MAX_CLAIM_SIZE = 32


class GpuSearch:
    """Search `graph` on the current GPU. A nonzero `cancel_flag[0]` stops the search and invalidates its result."""

    def __init__(self, graph: RankedGraph, class_count: int) -> None:
        self._device = GpuDevice()
        self._class_count = class_count
        with self._device.open_session():
            self._index = graph.build_index(cupy)
        self.cancel_flag = cupyx.zeros_pinned(1, np.int32)  # Pinned host memory, which a running kernel can poll.

    def run_batch(self, batch: SearchBatch) -> np.ndarray:
        """Return the searched domain words of `batch` or, for `COUNT`, its embedding counts by (candidate, class)."""
        work_item_count = int(batch.work_offsets[-1])
        with self._device.open_session():
            multiprocessor_count = query_device_resources(cupy.cuda.Device().id).multiprocessor_count
            block_count = min(
                multiprocessor_count * _BLOCKS_PER_MULTIPROCESSOR, work_item_count // _WARPS_PER_BLOCK + 1
            )
            claim_count = block_count * _WARPS_PER_BLOCK * _CLAIMS_PER_WARP
            claim_size = min(work_item_count // claim_count + 1, _MAX_CLAIM_SIZE)

            headers = cupy.asarray(batch.headers)
            steps = cupy.asarray(batch.steps)
            back_edges = cupy.asarray(batch.back_edges)
            work_offsets = cupy.asarray(batch.work_offsets)
            domains = cupy.asarray(batch.domains)
            embedding_counts = cupy.zeros((batch.candidate_count, self._class_count), np.int64)
            pruned_flags = cupy.zeros(batch.candidate_count, np.int32)
            next_work_index = cupy.zeros(1, np.int64)
            # The order is that of the fields of `struct SearchBatch`.
            batch_argument = pack_struct_argument(
                [
                    headers.data.ptr,
                    steps.data.ptr,
                    back_edges.data.ptr,
                    work_offsets.data.ptr,
                    domains.data.ptr,
                    embedding_counts.data.ptr,
                    pruned_flags.data.ptr,
                    next_work_index.data.ptr,
                    self.cancel_flag.ctypes.data,
                    len(batch.headers),
                    batch.back_edges.shape[1],
                    self._class_count,
                    batch.min_support,
                    claim_size,
                ]
            )
            source = generate_cuda_source(batch.measure, batch.steps.shape[1], self._index.reverse_mask)
            kernel = load_kernel(source, "search_embeddings")
            kernel((block_count,), (THREADS_PER_BLOCK,), (self._pack_index_argument(), batch_argument))
            synchronize_stream()
            return embedding_counts.get() if batch.measure == COUNT else domains.get()

    def _pack_index_argument(self) -> np.ndarray:
        """Return the kernel argument of type `struct GraphIndex`."""
        graph_index = self._index
        arrays: list[cupy.ndarray] = [
            graph_index.edge_keys,
            graph_index.edge_offsets,
            graph_index.vertex_keys,
            graph_index.graph_classes,
        ]
        pointers = [array.data.ptr for array in arrays]
        vertex_count = len(graph_index.edge_offsets) - 1
        graph_count = len(graph_index.graph_classes)
        return pack_struct_argument([*pointers, graph_index.edge_label_count, vertex_count, graph_count])
