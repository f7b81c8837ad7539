"""Build the result table from the mined levels."""

import numpy as np
import pyarrow as pa

from warpmill.core.arrow import wrap_numbers
from warpmill.methods.patterns.miner import NO_PARENT, Level, Miner
from warpmill.methods.patterns.options import PatternOptions

_SORT_KEYS = [("support", "descending"), ("pattern", "ascending")]


def create_pattern_table(miner: Miner, levels: list[Level], min_support: int, thread_count: int) -> pa.Table:
    """Return the patterns of `levels` that reach `min_support` and that the options of `miner` select.

    The rows are sorted by size, then by descending support, then by the text of the pattern.
    """
    levels = levels or [miner.create_empty_level()]
    next_levels = [*levels[1:], None]
    flags_by_level = [
        _compute_flags(level, next_level, min_support) for level, next_level in zip(levels, next_levels, strict=True)
    ]
    rows_by_level = [
        _select_rows(level, pattern_size, flags, miner.options, min_support)
        for pattern_size, (level, flags) in enumerate(zip(levels, flags_by_level, strict=True), 1)
    ]
    columns_by_level = miner.generate_columns(levels, rows_by_level, thread_count)
    level_tables = []
    for level, flags, rows, columns in zip(levels, flags_by_level, rows_by_level, columns_by_level, strict=True):
        for flag_name, mask in flags.items():
            columns[flag_name] = wrap_numbers(mask[rows].view(np.uint8)).cast(pa.bool_())
        for class_index, class_name in enumerate(miner.classes.names):
            columns[f"support_{class_name}"] = wrap_numbers(level["class_support"][rows, class_index])
        if "occurrences" in columns:
            columns["occurrences"] = columns.pop("occurrences")  # Reinserting the key makes it the last column.
        level_table = pa.Table.from_arrays(list(columns.values()), list(columns))
        level_tables.append(level_table.sort_by(_SORT_KEYS))
    table = pa.concat_tables(level_tables)
    return table.sort_by([("length", "ascending"), *_SORT_KEYS]) if "lengths" in levels[0] else table


def _compute_flags(level: Level, next_level: Level | None, min_support: int) -> dict[str, np.ndarray]:
    """Return the masks `closed` and `maximal` for the patterns of `level`, given `min_support`.

    A pattern is maximal if it has no frequent child in `next_level`, and closed if it has none with equal support.
    """
    if "closed" in level:
        return {"closed": level["closed"], "maximal": level["maximal"]}
    closed_mask = np.ones(len(level["support"]), bool)
    maximal_mask = np.ones(len(level["support"]), bool)
    if next_level is not None:
        frequent_mask = next_level["support"] >= min_support
        children, removals = np.nonzero((next_level["parents"] != NO_PARENT) & frequent_mask[:, None])
        parents = next_level["parents"][children, removals]
        maximal_mask[parents] = False
        closed_mask[parents[level["support"][parents] == next_level["support"][children]]] = False
    return {"closed": closed_mask, "maximal": maximal_mask}


def _select_rows(
    level: Level, pattern_size: int, flags: dict[str, np.ndarray], options: PatternOptions, min_support: int
) -> np.ndarray:
    """Return the indices of the patterns of `level` that satisfy `min_support`, `keep` and `min_length`."""
    keep_mask = level["support"] >= min_support
    keep_mask &= level.get("lengths", pattern_size) >= (options.min_length or 0)
    keep_mask &= level.get("canonical", True)
    if options.keep != "all":
        keep_mask &= flags[options.keep]
    return np.flatnonzero(keep_mask)
