"""The CUDA kernels of the bounds compile. These tests require NVRTC, but no GPU."""

import pytest

from warpmill.drivers.gpu.build import compile_source
from warpmill.methods.nw.identity_pruning.bounds import GLOBAL_MODE, LOCAL_MODE, OVERLAP_MODE, BoundSettings
from warpmill.methods.nw.identity_pruning.gpu_sources import generate_edit_source, generate_qgram_source

pytest.importorskip("cuda.core")

ELF_MAGIC = b"\x7fELF"
SOURCES = {
    "dna_qgrams": generate_qgram_source(BoundSettings(OVERLAP_MODE, 0.5, 4), 7),
    "protein_qgrams": generate_qgram_source(BoundSettings(LOCAL_MODE, 0.5, 20), 3),
    "dna_edits": generate_edit_source(BoundSettings(OVERLAP_MODE, 0.5, 4)),
    "protein_edits": generate_edit_source(BoundSettings(GLOBAL_MODE, 0.5, 20)),
}


@pytest.mark.parametrize("architecture", [75, 90])
@pytest.mark.parametrize("name", SOURCES)
def test_source_compiles(name, architecture):
    assert compile_source(SOURCES[name], architecture).startswith(ELF_MAGIC)
