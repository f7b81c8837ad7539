"""Convert the match counts and column counts of alignments to identities or distances."""

from fractions import Fraction

import numpy as np

from warpmill.core.arrays import DeviceArray

_MAX_OVERLAP_DENOMINATOR = 10**6  # This keeps the scaled counts of an identity exact in float64.


def convert_counts_to_fractions(
    match_counts: DeviceArray,
    column_counts: DeviceArray,
    query_unambiguous_counts: DeviceArray,
    reference_unambiguous_counts: DeviceArray,
    *,
    min_overlap: float,
    measure: str,
) -> DeviceArray:
    """Return the float64 `measure`, "identity" or "distance", of alignments with `match_counts` and `column_counts`.

    The four arrays are on one device, and the unambiguous counts broadcast to the shape of `column_counts`. All counts
    are scaled by the denominator of `min_overlap`. They remain integers, so only the division rounds.

    The internal `measure` "columns" returns `column_counts`.
    """
    if measure == "columns":
        return column_counts
    overlap_fraction = Fraction(str(min_overlap)).limit_denominator(_MAX_OVERLAP_DENOMINATOR)
    scaled_matches = match_counts.astype(float) * overlap_fraction.denominator
    denominators = column_counts.astype(float) * overlap_fraction.denominator
    query_minimums = query_unambiguous_counts * float(overlap_fraction.numerator)
    reference_minimums = reference_unambiguous_counts * float(overlap_fraction.numerator)
    # NumPy's ufuncs dispatch to CuPy for CuPy arrays.
    np.maximum(denominators, np.minimum(query_minimums, reference_minimums), out=denominators)
    np.maximum(denominators, 1, out=denominators)  # A pair without a counted column has identity 0.
    if measure == "identity":
        return scaled_matches / denominators
    return (denominators - scaled_matches) / denominators
