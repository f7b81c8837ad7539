"""The CUDA recurrence of each elastic distance compiles. These tests require NVRTC, but no GPU."""

import pytest

from warpmill.drivers.gpu.build import compile_source
from warpmill.methods.elastic.dtw_gpu import create_kernel_variants

pytest.importorskip("cuda.core")

ELF_MAGIC = b"\x7fELF"


@pytest.mark.parametrize(
    ("name", "dtype", "channel_count", "driver_name"),
    [
        ("wdtw", "float32", 1, "long_pairs"),
        ("adtw", "float32", 5, "long_pairs"),
        ("erp", "float32", 3, "series_blocks"),
        ("lcss", "float64", 1, "long_pairs"),
        ("msm", "float32", 1, "many_pairs"),
        ("twe", "float64", 2, "long_pairs"),
    ],
)
def test_recurrence_compiles(name, dtype, channel_count, driver_name):
    variant, _ = create_kernel_variants(dtype, channel_count, is_banded=True, name=name)
    small_variant = variant._replace(strip_column_count=4, step_row_count=2, column_alignment=4)
    assert compile_source(small_variant.generate_source(driver_name), 75).startswith(ELF_MAGIC)
