"""An upper bound on the score of an alignment, from the seeds that it matches exactly.

The seeds of a read of m bases are its q substrings of k bases that start at multiples of a stride s. A path has a hit
for each seed that it matches exactly. Its deficit is `m * match` minus its score, and every other seed is explained by
an event that adds to the deficit:

    event                          deficit                                      seeds destroyed, at most
    a mismatch or ambiguous base   match - mismatch                             ceil(k / s)
    a deletion of L bases          gap_open + (L - 1) * gap_extend              ceil((k - 1) / s)
    an insertion of L bases        the same, plus L * match                     ceil((k - 1 + L) / s)
    a clip of L bases              L * match                                    ceil(L / s)

A scheme has a `hit_gain` w, a `shift_cost` e and a `diagonal_cost` o such that each event adds at least w for each seed
that it destroys, and a gap adds `o + e * L` beyond that. Only a clip can add less, by at most `max(w - match, 0)`.
A path that has hits on j diagonals has j - 1 gaps or more, which are together at least as long as the range of those
diagonals. So for the subset of its diagonals on which `w * hits > o`,

    score <= seedless bound + sum(w * hits on the diagonal - o) - e * range of the subset
    seedless bound = m * match - w * q + 2 * max(w - match, 0) + o

A path that scores more than the seedless bound therefore crosses a diagonal at which a maximum-subarray scan of the hit
counts reaches the difference. Spurious hits and clip limits only make the bound less tight.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from warpmill.methods.align.options import MIN_SEED_LENGTH, AlignOptions

BOUND_UNIT = 840  # Bounds are integers in units of 1 / BOUND_UNIT of a score. It is divisible by 1 to 8.


class SeedScheme(NamedTuple):
    """The length and the stride of the seeds, and the terms of their bound in units of 1 / BOUND_UNIT."""

    seed_length: int
    stride: int
    hit_gain: int
    shift_cost: int
    diagonal_cost: int

    def count_seeds(self, read_lengths: np.ndarray) -> np.ndarray:
        """Return the number of seeds in reads of `read_lengths`."""
        return np.maximum((read_lengths - self.seed_length) // self.stride + 1, 0)

    def compute_seedless_bounds(self, read_lengths: np.ndarray, match: int) -> np.ndarray:
        """Return the seedless bound of reads of `read_lengths` for the score `match`, in units of 1 / BOUND_UNIT."""
        clip_allowance = 2 * max(self.hit_gain - match * BOUND_UNIT, 0)
        seed_deficits = self.hit_gain * self.count_seeds(read_lengths)
        return read_lengths * match * BOUND_UNIT - seed_deficits + clip_allowance + self.diagonal_cost


def create_scheme(seed_length: int, stride: int, options: AlignOptions) -> SeedScheme:
    """Return the scheme of `seed_length` and `stride` for the scores in `options`."""
    return _derive_scheme(seed_length, stride, options.match, options.mismatch, options.gap_open, options.gap_extend)


def list_schemes(max_seed_length: int, options: AlignOptions) -> list[SeedScheme]:
    """Return the schemes for `options` with seeds up to `max_seed_length`: disjoint, half overlapping and all."""
    return [
        create_scheme(seed_length, stride, options)
        for seed_length in range(max_seed_length, MIN_SEED_LENGTH - 1, -1)
        for stride in (seed_length, -(-seed_length // 2), 1)
    ]


@cache
def _derive_scheme(
    seed_length: int, stride: int, match: int, mismatch: int, gap_open: int, gap_extend: int
) -> SeedScheme:
    """Return the scheme of `seed_length` and `stride` for `match`, `mismatch`, `gap_open` and `gap_extend`.

    `hit_gain` is the largest that leaves a `shift_cost` of half of `gap_extend`.
    """
    # Element 0 is a deletion of one base, and element L an insertion of L. Longer gaps satisfy the constraints too,
    # because `hit_gain <= match * stride` and `shift_cost <= gap_extend`.
    inserted_counts = np.arange(stride + 1)
    gap_lengths = np.maximum(inserted_counts, 1)
    gap_deficits = (gap_open + (gap_lengths - 1) * gap_extend + inserted_counts * match) * BOUND_UNIT
    destroyed_counts = -(-(seed_length - 1 + inserted_counts) // stride)

    max_gap_gain = ((gap_deficits - gap_lengths * gap_extend * BOUND_UNIT // 2) // destroyed_counts).min()
    max_mismatch_gain = (match - mismatch) * BOUND_UNIT // -(-seed_length // stride)
    hit_gain = int(min(max_gap_gain, max_mismatch_gain, match * stride * BOUND_UNIT))
    gap_surpluses = gap_deficits - hit_gain * destroyed_counts
    shift_cost = int(min((gap_surpluses // gap_lengths).min(), gap_extend * BOUND_UNIT))
    # A diagonal cost raises the seedless bound. It is used only at stride 1, where most diagonals have a few hits.
    diagonal_cost = int((gap_surpluses - shift_cost * gap_lengths).min()) if stride == 1 else 0
    return SeedScheme(seed_length, stride, hit_gain, shift_cost, min(diagonal_cost, seed_length * hit_gain))
