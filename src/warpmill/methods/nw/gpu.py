"""Create the GPU drivers of `kernels/edits.cuh`, `kernels/nw.cuh` and `kernels/nw_differences.cuh`."""

import cupy
import numpy as np

from warpmill.drivers.base import DEFAULT_TUNING, Device, Drivers, DriverTuning
from warpmill.drivers.gpu.pairs import GpuDrivers
from warpmill.drivers.gpu.runtime import GpuDevice
from warpmill.methods.nw import shapes
from warpmill.methods.nw.arithmetic import INT128, KeyArithmetic, get_result_dtype
from warpmill.methods.nw.compact_keys import CompactKeyArithmetic

_MIN_PACKED_COMPUTE_CAPABILITY = 90  # Earlier GPUs emulate the packed 16-bit instructions.
_MAX_FLOAT64_SLOWDOWN = 2  # Up to this ratio to float32, float64 cells are faster than int64 cells.


class GpuDriverFactory:
    """The `DriverFactory` of the current GPU."""

    word_sizes: tuple[int, ...] = (32,)

    def __init__(self, tuning: DriverTuning = DEFAULT_TUNING) -> None:
        self._tuning = tuning
        self.device: Device = GpuDevice(tuning.gpu_block_size)
        cuda_device = cupy.cuda.Device()
        self._has_packed_instructions = int(cuda_device.compute_capability) >= _MIN_PACKED_COMPUTE_CAPABILITY
        self._has_fast_float64 = cuda_device.attributes["SingleToDoublePrecisionPerfRatio"] <= _MAX_FLOAT64_SLOWDOWN

    def list_cell_dtypes(self, arithmetic: KeyArithmetic) -> list[str]:
        cell_dtypes = ["int16", "int32", "float64", "int64", INT128]
        if not (self._has_packed_instructions and shapes.is_packing_exact(arithmetic)):
            cell_dtypes.remove("int16")
        if not self._has_fast_float64:
            cell_dtypes.remove("float64")
        return cell_dtypes

    def get_feature_dtype(self, cell_dtype: str) -> str:
        return shapes.get_unpacked_dtype(cell_dtype)

    def create_edit_drivers(self, code_count: int, word_bits: int) -> Drivers:
        return GpuDrivers(*shapes.create_edit_variants(code_count), np.dtype(np.int32), [], tuning=self._tuning)

    def create_score_drivers(self, arithmetic: KeyArithmetic, cell_dtype: str) -> Drivers:
        variants = shapes.create_score_variants(
            cell_dtype, arithmetic.code_count, arithmetic.mode, arithmetic.is_affine
        )
        biased_minimum = 0 if cell_dtype == "int16" else None  # Packed cells are unsigned.
        constants = arithmetic.build_constants(shapes.get_unpacked_dtype(cell_dtype), biased_minimum)
        return GpuDrivers(*variants, get_result_dtype(cell_dtype), constants, tuning=self._tuning)

    def create_difference_drivers(self, arithmetic: CompactKeyArithmetic, dtype: str) -> Drivers:
        variants = shapes.create_difference_variants(arithmetic, dtype)
        return GpuDrivers(*variants, np.dtype(np.int64), arithmetic.build_constants(dtype), tuning=self._tuning)
