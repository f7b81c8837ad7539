"""Generate the seeded inputs of the neighbour, threshold and similar-sequence benchmarks."""

import numpy as np

_BASES = np.array(list("ACGT"))
_READS_PER_BARCODE = 10
_BARCODE_ERROR_RATE = 0.02
_BASES_PER_SUBSTITUTION = 1000
_DELETION_COUNT = 2
_UNKNOWN_RUN_LENGTH = 200
_UNKNOWN_RUN_MARGIN = 1000
_MAX_TRIM_LENGTH = 50


def generate_walks(record_count: int, length: int, seed: int = 0) -> np.ndarray:
    """Return `record_count` z-normalised Gaussian random walks of `length` samples, in float32."""
    walks = np.random.default_rng(seed).normal(size=(record_count, length)).cumsum(axis=1)
    walks -= walks.mean(axis=1, keepdims=True)
    walks /= walks.std(axis=1, keepdims=True)
    return walks.astype(np.float32)


def generate_outbreak(record_count: int, length: int = 30_000, seed: int = 0) -> list[str]:
    """Return genomes of one ancestor, each with 0.1% substitutions, two deletions, a run of 200 N and trimmed ends."""
    rng = np.random.default_rng(seed)
    ancestor = rng.integers(0, len(_BASES), length)
    genomes = []
    for _ in range(record_count):
        codes = ancestor.copy()
        sites = rng.integers(0, length, length // _BASES_PER_SUBSTITUTION)
        codes[sites] = (codes[sites] + rng.integers(1, len(_BASES), len(sites))) % len(_BASES)
        symbols = _BASES[np.delete(codes, rng.integers(0, length, _DELETION_COUNT))]
        run_start = rng.integers(0, length - _UNKNOWN_RUN_MARGIN)
        symbols[run_start : run_start + _UNKNOWN_RUN_LENGTH] = "N"
        start = rng.integers(_MAX_TRIM_LENGTH)
        stop = len(symbols) - rng.integers(_MAX_TRIM_LENGTH)
        genomes.append("".join(symbols[start:stop]))
    return genomes


def generate_barcodes(record_count: int, length: int = 20, seed: int = 0) -> list[str]:
    """Return `record_count` reads of a tenth as many random barcodes of `length`, with 2% substitutions."""
    rng = np.random.default_rng(seed)
    barcode_count = record_count // _READS_PER_BARCODE
    barcodes = rng.integers(0, len(_BASES), (barcode_count, length))
    codes = barcodes[rng.integers(0, barcode_count, record_count)]
    is_substituted = rng.random(codes.shape) < _BARCODE_ERROR_RATE
    codes = (codes + is_substituted * rng.integers(1, len(_BASES), codes.shape)) % len(_BASES)
    return _BASES[codes].view(f"U{length}").ravel().tolist()
