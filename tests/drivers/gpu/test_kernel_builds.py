"""Every CUDA kernel compiles. These tests require NVRTC, but no GPU."""

import re

import pytest

from warpmill.drivers.gpu.build import KERNEL_DIRECTORY, compile_source
from warpmill.methods.align.tables import create_gpu_variant
from warpmill.methods.elastic import blocks
from warpmill.methods.elastic.dtw_gpu import create_kernel_variants
from warpmill.methods.elastic.recurrence import RecurrenceSpec
from warpmill.methods.nw import shapes
from warpmill.methods.nw.compact_keys import CompactKeyArithmetic
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.nw.scoring import create_scoring, resolve_options
from warpmill.methods.patterns import plans
from warpmill.methods.random import draws

pytest.importorskip("cuda.core")

ELF_MAGIC = b"\x7fELF"
OLDEST_ARCHITECTURE = 75  # It has the fewest instructions, so what compiles for it also compiles for the others.
PACKED_ARCHITECTURE = 90  # Two pairs in a register are used only from this architecture on.
DRIVERS = ("many_pairs", "long_pairs")
DNA_SCORING = create_scoring(resolve_options(NwOptions(), "dna"))
# The tests of their methods compile these headers.
SEPARATELY_TESTED_HEADERS = {
    *(f"{name}.cuh" for name in ("adtw", "erp", "lcss", "msm", "twe", "wdtw")),
    "band_sweep.cuh",
    "edit_search.cuh",
    "hit_paths.cuh",
    "identity_edits.cuh",
    "identity_qgrams.cuh",
    "series_filter.cuh",
    "series_pairs.cuh",
    "sketches.cuh",
    "subsequences.cuh",
}
# Each item has one variant for each of DRIVERS.
VARIANT_PAIRS = [
    create_kernel_variants("float32", 1, is_banded=False),
    create_kernel_variants("float32", 3, is_banded=True),
    create_kernel_variants("float64", 40, is_banded=True),
    shapes.create_edit_variants(6),
    shapes.create_score_variants("int16", 6, "global", is_affine=False),
    shapes.create_score_variants("int16", 25, "local", is_affine=True),
    shapes.create_score_variants("float64", 6, "overlap", is_affine=False),
    shapes.create_score_variants("int64", 22, "local", is_affine=False),
    shapes.create_score_variants("complex128", 6, "overlap", is_affine=True),
    shapes.create_difference_variants(CompactKeyArithmetic(DNA_SCORING, "overlap", 1536, 1536), "uint32"),
]
OTHER_SOURCES = [
    *(plans.generate_cuda_source(support, steps) for support, steps in ((0, 4), (1, 20), (2, 4))),
    *(create_gpu_variant(bits).generate_source("listed_pairs") for bits in (16, 32, 64)),
    *(create_gpu_variant(bits, for_long_pairs=True).generate_source("long_pairs") for bits in (32, 64)),
    '#include "traceback.cuh"',
    *(draws.generate_cuda_source(kind, dtype) for kind, dtype in enumerate(("float64", "float32", "int64"))),
    blocks.generate_cuda_source(RecurrenceSpec("dtw", "float64", 2, [], None)),
]


def generate_driver_sources(variant_pair):
    return [variant.generate_source(driver) for variant, driver in zip(variant_pair, DRIVERS, strict=True)]


def format_variant_id(variant_pair):
    return " ".join(str(value) for _, value in variant_pair[0].defines)


@pytest.mark.parametrize("variant_pair", VARIANT_PAIRS, ids=format_variant_id)
def test_recurrence_compiles_with_both_drivers(variant_pair):
    architecture = PACKED_ARCHITECTURE if variant_pair[0].pairs_per_thread > 1 else OLDEST_ARCHITECTURE
    for source in generate_driver_sources(variant_pair):
        assert compile_source(source, architecture).startswith(ELF_MAGIC)


@pytest.mark.parametrize("source", OTHER_SOURCES, ids=map(str, range(len(OTHER_SOURCES))))
def test_other_kernel_compiles(source):
    assert compile_source(source, OLDEST_ARCHITECTURE).startswith(ELF_MAGIC)


def test_tested_sources_include_every_kernel_file():
    headers = {path.name: path.read_text() for path in KERNEL_DIRECTORY.iterdir()}
    sources = [*OTHER_SOURCES, *headers.values()]
    for variant_pair in VARIANT_PAIRS:
        sources += generate_driver_sources(variant_pair)
    assert set(re.findall('#include "(.*)"', "\n".join(sources))) | SEPARATELY_TESTED_HEADERS == set(headers)
