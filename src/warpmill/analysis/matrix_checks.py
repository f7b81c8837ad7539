"""Check that the options of a matrix support a derived result. This module is importable without NumPy."""

from collections.abc import Mapping
from typing import cast

from warpmill.core.errors import WarpmillError
from warpmill.core.thresholds import resolve_threshold

# The options that reduce a matrix store to a subset of the pairs.
_REDUCTION_OPTIONS = ("neighbors", "threshold", "min_identity")


def resolve_stored_threshold(matrix_options: Mapping[str, object]) -> float | None:
    """Return the threshold of `matrix_options` in the store's measure, or None if the layout is not `pairs`."""
    threshold = cast("float | None", matrix_options.get("threshold"))
    if threshold is not None:
        # threshold is not validated here, so that an existing store remains readable with any threshold.
        return threshold
    min_identity = cast("float | None", matrix_options.get("min_identity"))
    return resolve_threshold(None, min_identity, matrix_options)


def check_measure(matrix_options: Mapping[str, object], operation: str) -> None:
    """Raise WarpmillError, naming `operation`, if the measure of `matrix_options` is not a distance or an identity."""
    if matrix_options.get("measure") == "score":
        raise WarpmillError(
            f"{operation} requires distances (got measure score, which is length-dependent); set measure to distance"
        )


def check_full_matrix(matrix_options: Mapping[str, object], operation: str) -> None:
    """Raise WarpmillError, naming `operation`, if `matrix_options` store only a subset of the pairs."""
    reduction = describe_reduction(matrix_options)
    if reduction:
        raise WarpmillError(
            f"{operation} requires the full matrix, but the matrix was computed with {reduction}; recompute it "
            "without that option (threshold and min_identity support only greedy and single-linkage clustering)"
        )


def describe_reduction(matrix_options: Mapping[str, object]) -> str:
    """Return the name and value of the reduction option in `matrix_options`, or an empty string if none is set."""
    for name in _REDUCTION_OPTIONS:
        if matrix_options.get(name) is not None:
            return f"{name} {matrix_options[name]}"
    return ""
