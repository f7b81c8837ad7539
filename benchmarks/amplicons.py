"""Simulate amplicon reads of a microbial community."""

import numpy as np

from warpmill.core.collection import Collection, create_sequence_collection

_BASES = np.frombuffer(b"ACGT", np.uint8)
_PRIMERS = ("GTGCCAGCAGCCGCGGTAA", "GTGCCAGCCGCCGCGGTAA")  # 515F, which precedes the V4 region of a 16S gene.
_READ_LENGTH = 250
_ABUNDANCE_SIGMA = 2.0  # Of the log-normal abundances of the templates.
_MEDIAN_ERROR_RATE = 0.002  # Substitutions per base. The rates of the reads are log-normal.
_ERROR_RATE_SIGMA = 1.0
_CHIMERA_FRACTION = 0.01
_DELETION_FRACTION = 0.005  # The fraction of the reads that lack one base.
_SAMPLE_COUNT = 24
_READS_PER_BLOCK = 1 << 15


def generate_amplicons(genes: Collection, read_count: int, seed: int = 0) -> Collection:
    """Return `read_count` reads of the V4 regions of the 16S `genes`, with `;sample=` in their ids."""
    regions = {gene.upper().partition(primer)[2][: _READ_LENGTH + 1] for gene in genes for primer in _PRIMERS}
    regions = {region for region in regions if len(region) > _READ_LENGTH and set(region) <= set("ACGT")}
    templates = _BASES.searchsorted([np.frombuffer(region.encode(), np.uint8) for region in sorted(regions)])
    rng = np.random.default_rng(seed)
    abundances = rng.lognormal(0, _ABUNDANCE_SIGMA, len(templates))
    reads = []
    for start in range(0, read_count, _READS_PER_BLOCK):
        block_size = min(_READS_PER_BLOCK, read_count - start)
        parents = rng.choice(templates.astype(np.uint8), (2, block_size), p=abundances / abundances.sum())
        reads += _BASES[_add_errors(parents, rng)].view(f"S{_READ_LENGTH}").ravel().tolist()
    ids = [f"read{index};sample=S{index * _SAMPLE_COUNT // read_count + 1}" for index in range(read_count)]
    return create_sequence_collection(reads, ids)


def _add_errors(parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the base codes of reads of `parents[0]`, of which some are chimeras that continue in `parents[1]`."""
    read_count = parents.shape[1]

    def draw_suffix_mask(read_fraction: float) -> np.ndarray:
        is_affected = rng.random((read_count, 1)) < read_fraction
        return is_affected & (np.arange(parents.shape[2]) >= rng.integers(_READ_LENGTH, size=(read_count, 1)))

    codes = np.where(draw_suffix_mask(_CHIMERA_FRACTION), parents[1], parents[0])
    codes = np.where(draw_suffix_mask(_DELETION_FRACTION)[:, :-1], codes[:, 1:], codes[:, :-1])
    error_rates = rng.lognormal(np.log(_MEDIAN_ERROR_RATE), _ERROR_RATE_SIGMA, (read_count, 1))
    is_substituted = rng.random(codes.shape, np.float32) < error_rates
    codes[is_substituted] += rng.integers(1, len(_BASES), is_substituted.sum(), np.uint8)
    return codes % len(_BASES)
