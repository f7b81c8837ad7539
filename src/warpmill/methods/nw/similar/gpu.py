"""Launch `kernels/sketches.cuh` and `kernels/band_sweep.cuh`."""

import cupy
import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.drivers.gpu.runtime import (
    THREADS_PER_BLOCK,
    WARP_SIZE,
    copy_to_device,
    load_kernel,
    pack_addresses,
    pack_struct_argument,
    query_device_resources,
    synchronize_stream,
)
from warpmill.drivers.rounding import divide_rounding_up, round_up_to_multiple
from warpmill.methods.nw.similar import shapes
from warpmill.methods.nw.similar.backend import NO_KEY, SKETCH_BUCKET_COUNT, Anchors, BandList, Sketches, SweepModel
from warpmill.methods.nw.similar.scheme import CellScheme

_MAX_FLOAT64_SLOWDOWN = 2  # Up to this ratio to float32, float64 cells are faster than int64 cells.
_SKETCH_THREADS_PER_BLOCK = 512
_SEGMENTS_PER_THREAD = 2
_BLOCK_SEGMENT_COUNT = _SEGMENTS_PER_THREAD * THREADS_PER_BLOCK
_MAX_SHARED_SEGMENT_BYTES = 40 * 1024  # With the tables, this fits in the default limit of a thread block.
_SCRATCH_MEMORY_DIVISOR = 48  # A launch may use the device memory divided by this for its segments.
_LENGTH_BITS = 32

# The approximate speed of one multiprocessor with linear gap costs, by the size of a cell in bytes.
_MULTIPROCESSOR_CELL_RATES = {4: 3.5e10, 8: 1e10}
_AFFINE_SLOWDOWN = 2
_SATURATING_THREADS_PER_MULTIPROCESSOR = 256


class GpuBackend:
    """The `Backend` of the current GPU."""

    tile_size = shapes.TILE_SIZE
    bounding_dtype = "int32"

    def __init__(self) -> None:
        device = cupy.cuda.Device()
        has_fast_float64 = device.attributes["SingleToDoublePrecisionPerfRatio"] <= _MAX_FLOAT64_SLOWDOWN
        self.key_dtypes: tuple[str, ...] = ("int32", "float64", "int64") if has_fast_float64 else ("int32", "int64")
        self._resources = query_device_resources(device.id)

    def build_sketches(
        self, codes: np.ndarray, offsets: np.ndarray, kmer_length: int, max_symbol_scores: np.ndarray
    ) -> Sketches:
        lengths = np.diff(offsets)
        aligned_offsets = compute_offsets(round_up_to_multiple(lengths, self.tile_size))
        device_arrays = copy_to_device(codes, offsets, aligned_offsets, lengths, max_symbol_scores)
        device_codes, device_offsets, starts, device_lengths, device_symbol_scores = device_arrays
        aligned_codes = cupy.zeros(aligned_offsets[-1], np.uint8)
        buckets = cupy.empty((len(lengths), SKETCH_BUCKET_COUNT), np.int64)
        max_scores = cupy.zeros(len(lengths), np.int64)
        inputs = (device_codes, device_offsets, starts, device_symbol_scores, np.int32(kmer_length))
        kernel = load_kernel(shapes.SKETCH_SOURCE, "build_sketches")
        kernel((len(lengths),), (_SKETCH_THREADS_PER_BLOCK,), (*inputs, aligned_codes, buckets, max_scores))
        synchronize_stream()
        return Sketches(aligned_codes, starts, device_lengths, buckets, max_scores)

    def find_anchors(
        self, query: Sketches, reference: Sketches, query_indices: cupy.ndarray, reference_indices: cupy.ndarray
    ) -> Anchors:
        pair_count = len(query_indices)
        fields = cupy.empty((len(Anchors._fields), pair_count), np.int64)
        arguments = (query.buckets, reference.buckets, query_indices, reference_indices, np.int64(pair_count), fields)
        kernel = load_kernel(shapes.SKETCH_SOURCE, "find_anchors")
        kernel((divide_rounding_up(pair_count, THREADS_PER_BLOCK),), (THREADS_PER_BLOCK,), arguments)
        return Anchors(*fields)

    def get_sweep_model(self, scheme: CellScheme) -> SweepModel:
        multiprocessor_count = self._resources.multiprocessor_count
        cell_rate = _MULTIPROCESSOR_CELL_RATES[np.dtype(scheme.dtype).itemsize] * multiprocessor_count
        if scheme.is_affine:
            cell_rate /= _AFFINE_SLOWDOWN
        thread_count = multiprocessor_count * _SATURATING_THREADS_PER_MULTIPROCESSOR
        return SweepModel(_SEGMENTS_PER_THREAD, cell_rate, thread_count, THREADS_PER_BLOCK)

    def sweep_bands(self, scheme: CellScheme, query: Sketches, reference: Sketches, bands: BandList) -> cupy.ndarray:
        widths = bands.highs - bands.lows + 1
        # A class has the pairs of which equally many fit in a thread block. Those of class 0 exceed a block.
        classes = _BLOCK_SEGMENT_COUNT // widths
        sort_keys = classes * (1 << _LENGTH_BITS) - query.lengths[bands.query_indices]
        order = cupy.argsort(sort_keys)
        class_starts = cupy.searchsorted(classes[order], cupy.arange(THREADS_PER_BLOCK + 2))
        synchronize_stream()
        class_starts = class_starts.get()
        results = cupy.full(len(widths), NO_KEY, np.int64)
        kernel = load_kernel(shapes.generate_sweep_source(scheme), "sweep_bands")
        common_arguments = (
            pack_addresses(query.codes, query.starts, query.lengths),
            pack_addresses(reference.codes, reference.starts, reference.lengths),
            pack_addresses(*bands[:-1]),  # The kernel ignores `min_values`.
            pack_struct_argument([scheme.extension_cost, scheme.last_code_extension_cost, scheme.opening_cost]),
            cupy.asarray(scheme.table),
            order,
        )

        def launch_blocks(block_offsets: np.ndarray, segment_count: int) -> None:
            """Sweep the pairs of `order` that `block_offsets` delimits, with `segment_count` segments in each block."""
            block_bytes = segment_count * shapes.count_segment_bytes(scheme)
            is_shared = block_bytes <= _MAX_SHARED_SEGMENT_BYTES
            max_block_count = max(self._resources.memory_bytes // _SCRATCH_MEMORY_DIVISOR // block_bytes, 1)
            for first_block in range(0, len(block_offsets) - 1, max_block_count):
                offsets = cupy.asarray(block_offsets[first_block : first_block + max_block_count + 1])
                block_count = len(offsets) - 1
                scratch = np.uintp(0) if is_shared else cupy.empty(block_count * block_bytes, np.uint8)
                arguments = (*common_arguments, offsets, np.int32(segment_count), scratch, results)
                kernel((block_count,), (THREADS_PER_BLOCK,), arguments, shared_mem=block_bytes if is_shared else 0)

        if wide_pair_count := class_starts[1]:
            segment_count = round_up_to_multiple(int(widths.max()), _SEGMENTS_PER_THREAD * WARP_SIZE)
            launch_blocks(np.arange(wide_pair_count + 1), segment_count)
        block_starts = [
            np.arange(class_starts[pair_count], class_starts[pair_count + 1], pair_count)
            for pair_count in np.flatnonzero(np.diff(class_starts))
            if pair_count
        ]
        launch_blocks(np.concatenate([*block_starts, class_starts[-1:]]), _BLOCK_SEGMENT_COUNT)
        synchronize_stream()
        return results
