"""The CUDA kernels of the DTW pruner compile. These tests require NVRTC, but no GPU."""

import pytest

from warpmill.drivers.gpu.build import compile_source
from warpmill.methods.elastic.pruning.shapes import FILTER_SOURCE, select_pair_kernel_shape
from warpmill.methods.elastic.recurrence import RecurrenceSpec

pytest.importorskip("cuda.core")

ELF_MAGIC = b"\x7fELF"
SHAPES = {
    "band": select_pair_kernel_shape(RecurrenceSpec("dtw", "float32", 7, [], (0, 2, 1)), 20, 22),
    "strips": select_pair_kernel_shape(RecurrenceSpec("dtw", "float64", 7, [], (0, 50, 1)), 200, 200),
}
SOURCES = {"filter": FILTER_SOURCE} | {
    name: shape.variant.generate_source("series_pairs") for name, shape in SHAPES.items()
}


@pytest.mark.parametrize("architecture", [75, 90])
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_kernel_compiles(source, architecture):
    assert compile_source(source, architecture).startswith(ELF_MAGIC)


def test_only_a_narrow_band_is_in_registers():
    assert [shape.band_width for shape in SHAPES.values()] == [8, 0]
