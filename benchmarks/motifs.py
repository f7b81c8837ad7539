"""Time the mining and matching of gapped motifs, beside Python's regular expressions."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import warpmill
from benchmarks.inputs import read_public_sequences
from benchmarks.reporting import Row
from benchmarks.timing import measure_seconds
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName

_PROTEIN_FILENAME = "PF00009.1000.fa"
_EQUAL_RECORD_LENGTH = 10_000
_REPEAT_COUNT = 3


def measure_motifs(device: DeviceName, data_directory: Path | None) -> Iterator[Row]:
    """Time motif jobs on `device` with the files in `data_directory`, and yield a row per case."""
    sequence = "".join(np.random.default_rng(0).choice(list("ACGT"), _EQUAL_RECORD_LENGTH))
    seconds = measure_seconds(
        lambda: warpmill.mine_patterns([sequence, sequence], 2, keep="closed", device=device), _REPEAT_COUNT
    )
    yield f"closed substrings of two equal records of {_EQUAL_RECORD_LENGTH:,}", f"{seconds:.3f} s", ""
    for filename, proteins in read_public_sequences(data_directory, _PROTEIN_FILENAME).items():
        yield from _measure_gapped_motifs(filename, proteins, device)


def _measure_gapped_motifs(filename: str, proteins: Collection, device: DeviceName) -> Iterator[Row]:
    """Time the mining and matching of motifs in `proteins` from `filename` on `device`, and check the supports."""
    table = warpmill.mine_patterns(proteins, "50%", max_gap=4, device=device)
    seconds = measure_seconds(lambda: warpmill.mine_patterns(proteins, "50%", max_gap=4, device=device), _REPEAT_COUNT)
    yield f"motifs in 50% of {filename}, max_gap 4 ({len(table):,} patterns)", f"{seconds:.3f} s", ""

    sequences = list(proteins)
    start_time = time.perf_counter()
    expected = [[bool(regex.search(text)) for text in sequences] for regex in map(re.compile, table["pattern"])]
    peer_seconds = time.perf_counter() - start_time
    assert np.array_equal(warpmill.match_patterns(table, proteins, device=device).toarray().T, expected)
    assert np.array_equal(np.sum(expected, axis=1), table["support"])
    seconds = measure_seconds(lambda: warpmill.match_patterns(table, proteins, device=device), _REPEAT_COUNT)
    yield "match these motifs", f"{seconds:.3f} s", f"re {peer_seconds:.3f} s on one core"
