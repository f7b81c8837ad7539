"""Launch the kernels of `kernels/identity_qgrams.cuh` and `kernels/identity_edits.cuh`."""

from functools import partial

import cupy
import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.drivers.base import Device
from warpmill.drivers.gpu.runtime import (
    THREADS_PER_BLOCK,
    WARP_SIZE,
    load_kernel,
    pack_struct_argument,
    query_device_resources,
    synchronize_stream,
)
from warpmill.drivers.rounding import divide_rounding_up
from warpmill.methods.nw.identity_pruning.bounds import BoundSettings, EditBounds, Strand
from warpmill.methods.nw.identity_pruning.gpu_sources import generate_edit_source, generate_qgram_source

# `_WORD_BITS` and `_DELTA_BYTES` are those of `Word` and `Deltas` in `kernels/identity_edits.cuh`.
_WORD_BITS = 128
_WORD_BYTES = _WORD_BITS // 8
_DELTA_BYTES = 3 * _WORD_BYTES
_BLOCKS_PER_MULTIPROCESSOR = 6
_MAX_SCRATCH_BYTES = 1 << 28


class GpuBoundKernels:
    """The `BoundKernels` of `settings` on the current GPU, which is `device`."""

    qgram_rate = 4e12
    edit_rate = 2e13
    edit_pair_rate = 1e9

    def __init__(self, settings: BoundSettings, device: Device) -> None:
        self._settings = settings
        self._device = device
        self._min_overlap = np.float32(settings.min_overlap)
        multiprocessor_count = query_device_resources(cupy.cuda.Device().id).multiprocessor_count
        self._max_block_count = multiprocessor_count * _BLOCKS_PER_MULTIPROCESSOR

    def compute_qgram_bounds(
        self,
        scanned: Strand,
        rows: slice,
        indexed: Strand,
        columns: slice,
        slacks: cupy.ndarray,
        mode: int,
        min_identities: tuple[cupy.ndarray, ...],
    ) -> cupy.ndarray:
        source = generate_qgram_source(self._settings._replace(mode=mode), indexed.qgram_length)
        index = indexed.get_or_create("qgrams", partial(self._build_qgram_index, indexed, source))
        row_count = rows.stop - rows.start
        column_count = columns.stop - columns.start
        bounds = cupy.empty((row_count, column_count), np.float32)
        grid_shape = (
            divide_rounding_up(row_count * WARP_SIZE, THREADS_PER_BLOCK),
            divide_rounding_up(column_count, WARP_SIZE),
        )
        arguments = (
            *(_pack_strand(scanned), np.int32(rows.start), np.int32(row_count)),
            *(_pack_strand(indexed), np.int32(columns.start), np.int32(column_count)),
            *(index, slacks, self._min_overlap, bounds),
        )
        load_kernel(source, "bound_by_qgrams")(grid_shape, (THREADS_PER_BLOCK,), arguments)
        return bounds

    def compute_edit_bounds(
        self,
        owners: Strand,
        owner_indices: cupy.ndarray,
        partners: Strand,
        partner_indices: cupy.ndarray,
        min_identities: cupy.ndarray,
    ) -> EditBounds:
        # The owner is the pattern, so that the threads of a warp load the same masks.
        source = generate_edit_source(self._settings)
        word_offsets, profiles = owners.get_or_create("profiles", partial(self._build_profiles, owners, source))
        pair_count = len(owner_indices)
        max_word_count = divide_rounding_up(int(owners.records.lengths.max(initial=1)), _WORD_BITS)
        block_bytes = max_word_count * _DELTA_BYTES * THREADS_PER_BLOCK
        block_count = min(
            divide_rounding_up(pair_count, THREADS_PER_BLOCK),
            divide_rounding_up(_MAX_SCRATCH_BYTES, block_bytes),
            self._max_block_count,
        )
        scratch = cupy.empty(block_count * block_bytes, np.uint8)
        counters = cupy.zeros(2, np.uint64)
        identities = cupy.empty(pair_count, np.float32)
        arguments = (
            *(_pack_strand(owners), word_offsets, profiles, _pack_strand(partners)),
            *(np.int32(pair_count), owner_indices, partner_indices, min_identities),
            *(self._min_overlap, scratch, counters, identities),
        )
        load_kernel(source, "bound_by_edits")((block_count,), (THREADS_PER_BLOCK,), arguments)
        _, cell_count = self._device.to_host(counters)
        return EditBounds(identities, float(cell_count))

    def _build_qgram_index(self, strand: Strand, source: str) -> cupy.ndarray:
        """Return a word for each group of records of `strand` and each q-gram, with the bits of those that have it."""
        record_count = len(strand.records)
        qgram_count = 1 << strand.qgram_length * self._settings.symbol_bits
        index = cupy.zeros((divide_rounding_up(record_count, WARP_SIZE), qgram_count), np.uint32)
        load_kernel(source, "index_qgrams")((record_count,), (THREADS_PER_BLOCK,), (_pack_strand(strand), index))
        synchronize_stream()  # Other streams read the cached index.
        return index

    def _build_profiles(self, strand: Strand, source: str) -> tuple[cupy.ndarray, cupy.ndarray]:
        """Return the index of the first word of each record of `strand`, and the masks of all words."""
        host_word_offsets = compute_offsets(-(-strand.records.lengths // _WORD_BITS))
        word_offsets = cupy.asarray(host_word_offsets)
        profiles = cupy.empty((int(host_word_offsets[-1]), self._settings.code_count, _WORD_BYTES), np.uint8)
        arguments = (_pack_strand(strand), word_offsets, profiles)
        load_kernel(source, "build_profiles")((len(strand.records),), (THREADS_PER_BLOCK,), arguments)
        synchronize_stream()  # Other streams read the cached profiles.
        return word_offsets, profiles


def _pack_strand(strand: Strand) -> np.ndarray:
    """Return the kernel argument of `strand`."""
    arrays = (strand.codes, strand.offsets, strand.unambiguous_counts)
    return pack_struct_argument([array.data.ptr for array in arrays])
