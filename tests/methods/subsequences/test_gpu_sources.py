"""The CUDA kernels of the search compile. These tests require NVRTC, but no GPU."""

import numpy as np
import pytest

from warpmill.drivers.gpu.build import compile_source
from warpmill.methods.subsequences.gpu_sources import FIXED_STRIP_LENGTH, generate_source

pytest.importorskip("cuda.core")


@pytest.mark.parametrize(("dtype", "channel_count", "architecture"), [("float32", 1, 90), ("float64", 20, 75)])
def test_kernels_compile(dtype, channel_count, architecture):
    source = generate_source(np.dtype(dtype), np.dtype("float64"), channel_count, FIXED_STRIP_LENGTH, is_banded=True)
    assert compile_source(source, architecture).startswith(b"\x7fELF")
