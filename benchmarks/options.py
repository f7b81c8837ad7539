"""Options that are set explicitly, so that a row does the same work as its peer even if a default changes."""

from collections.abc import Mapping
from typing import Any

# Keyword arguments of a public function. Their names and types differ between the functions.
type Options = Mapping[str, Any]

SCORE: Options = {"measure": "score"}
EDITS: Options = {"measure": "edits"}
# parasail's `sg_stats` functions do not penalise end gaps, for protein as for DNA.
OVERLAP_DISTANCE: Options = {"measure": "distance", "mode": "overlap"}
LINEAR_GAPS: Options = {"match": 2, "mismatch": -3, "gap_open": 3, "gap_extend": 3}
AFFINE_GAPS: Options = {"match": 2, "mismatch": -3, "gap_open": 6, "gap_extend": 2}
READ_ALIGNMENT: Options = {
    "match": 1,
    "mismatch": -2,
    "gap_open": 3,
    "gap_extend": 1,
    "max_left_clip": 0.4,
    "max_right_clip": 0.4,
    "max_total_clip": 0.8,
    "max_evalue": None,
}


def format_flags(options: Options) -> list[str]:
    """Convert `options` to command-line flags."""
    flags = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if value is True:
            flags.append(flag)
        elif value is None:
            flags.append(f"{flag}=none")
        else:
            flags.append(f"{flag}={value}")
    return flags
