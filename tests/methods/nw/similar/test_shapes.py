"""The CUDA sources of the band kernels compile for old and new architectures. These tests require no GPU."""

import numpy as np
import pytest

from warpmill.drivers.gpu.build import compile_source
from warpmill.methods.nw.similar.scheme import CellScheme
from warpmill.methods.nw.similar.shapes import SKETCH_SOURCE, generate_sweep_source

pytest.importorskip("cuda.core")

SOURCES = {
    "sketches": SKETCH_SOURCE,
    "bounding": generate_sweep_source(CellScheme("int32", "local", True, np.eye(6, dtype=int), 4, 4, 6)),
    "exact": generate_sweep_source(CellScheme("int64", "global", False, np.eye(22, dtype=int), 3, 2, 0)),
}


@pytest.mark.parametrize("architecture", [75, 90])
@pytest.mark.parametrize("name", SOURCES)
def test_source_compiles(name, architecture):
    assert compile_source(SOURCES[name], architecture).startswith(b"\x7fELF")
