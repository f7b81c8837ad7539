"""Validate and apply thresholds on matrix values. This module is importable without NumPy."""

from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING

from warpmill.core.errors import WarpmillError

if TYPE_CHECKING:
    import numpy as np

    from warpmill.core.arrays import DeviceArray

FRACTION_MEASURES = ("distance", "identity")
# Unrelated sequences are closer than these distances, so a looser threshold selects nearly every pair.
_MAX_DISTANCE_THRESHOLDS = {"dna": 0.5, "protein": 0.85}


def check_threshold(threshold: float | None, options: Mapping[str, object], name: str = "threshold") -> None:
    """Reject a `threshold` that is a percentage, or that was intended for the complementary measure.

    `options` are those of the matrix. Until its alphabet is resolved, the looser limit applies.
    """
    measure = options.get("measure")
    if threshold is None or measure not in FRACTION_MEASURES:
        return
    if threshold > 1:
        raise WarpmillError(f"{name}: {measure} is in [0, 1]; specify {threshold:g}% as {threshold / 100:g}")
    max_distance = _MAX_DISTANCE_THRESHOLDS.get(str(options.get("alphabet")), _MAX_DISTANCE_THRESHOLDS["protein"])
    complement = _compute_complement(threshold)
    if measure == "distance" and threshold > max_distance:
        raise WarpmillError(
            f"{name}: a distance of up to {threshold:g} includes unrelated sequences (limit: {max_distance:g}); "
            f"for an identity of at least {threshold:g}, set min_identity to {threshold:g} or {name} to "
            f"{complement:g}; to keep this distance, set min_identity to {complement:g}"
        )
    if measure == "identity" and complement > max_distance:
        raise WarpmillError(
            f"{name}: an identity of at least {threshold:g} includes unrelated sequences "
            f"(limit: {_compute_complement(max_distance):g}); for a distance of up to {threshold:g}, set min_identity "
            f"or {name} to {complement:g}; to keep this identity, set min_identity to {threshold:g}"
        )


def resolve_threshold(
    threshold: float | None, min_identity: float | None, options: Mapping[str, object], name: str = "threshold"
) -> float | None:
    """Convert `threshold` or `min_identity` to a validated threshold in the measure of a matrix with `options`."""
    if min_identity is None:
        check_threshold(threshold, options, name)
        return threshold
    measure = options.get("measure")
    if measure not in FRACTION_MEASURES:
        raise WarpmillError(
            f"min_identity requires a matrix of kind nw with measure distance or identity (got {measure!r})"
        )
    if min_identity > 1:
        raise WarpmillError(f"min_identity must be in [0, 1]; write {min_identity:g}% as {min_identity / 100:g}")
    return min_identity if measure == "identity" else _compute_complement(min_identity)


def is_within_threshold(values: "DeviceArray", threshold: float, higher_is_closer: bool) -> "DeviceArray":
    """Return the mask of the `values` that are within `threshold`, inclusive."""
    limit = round_threshold(threshold, values.dtype)
    return values >= limit if higher_is_closer else values <= limit


def round_threshold(threshold: float, dtype: "np.dtype") -> "np.floating":
    """Round `threshold` for values of `dtype`, so that a value with the same decimal representation is within it."""
    import numpy as np

    with np.errstate(over="ignore"):
        return np.float32(threshold) if dtype == np.float32 else np.float64(threshold)


def _compute_complement(fraction: float) -> float:
    """Return 1 - `fraction` in decimal arithmetic, so that the complement of 0.97 is exactly the float 0.03."""
    return float(1 - Fraction(str(fraction)))
