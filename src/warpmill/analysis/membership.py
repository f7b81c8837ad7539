"""Match the records of a collection with their clusters, specified as a table, a file, a mapping or a list."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from warpmill.core.errors import WarpmillError
from warpmill.formats.readers.labels import look_up_labels, read_labels

if TYPE_CHECKING:
    import pandas

type ClusterSource = str | os.PathLike[str] | pandas.DataFrame | Iterable[object]


def resolve_memberships(clusters: ClusterSource | None, ids: list[str], source: str) -> tuple[list[str], list[bool]]:
    """Return the cluster name and medoid flag of each of `ids`, the records of `source`.

    If `clusters` is None, all records are in cluster "1".
    """
    if clusters is None:
        return ["1"] * len(ids), [False] * len(ids)
    if isinstance(clusters, str | os.PathLike):
        path = _expand_path(clusters)
        cluster_names = look_up_labels(ids, path, source)
        medoid_flags = look_up_labels(ids, path, source, "is_medoid")
    else:
        table = _convert_to_table(clusters)
        if len(table) != len(ids):
            raise WarpmillError(
                f"clusters must have one row per series (got {len(table):,} rows for {len(ids):,} series)"
            )
        keys = [str(key) for key in table.get("id", table.index)]
        table = table.iloc[_match_rows(keys, ids)]
        cluster_names = [str(name) for name in table["cluster"]]
        medoid_flags = [str(flag) for flag in table.get("is_medoid", [False] * len(table))]
    return cluster_names, list(map(_parse_flag, medoid_flags))


def resolve_medoid_clusters(clusters: object, reference_ids: list[str]) -> tuple[list[str], np.ndarray]:
    """Return the cluster name and medoid flag of each of `reference_ids`, which must include every medoid.

    `clusters` is a path or a DataFrame. The references are all of its records, or only its medoids.
    """
    if isinstance(clusters, str | os.PathLike):
        medoid_count = sum(map(_parse_flag, read_labels(_expand_path(clusters), "is_medoid").values()))
    else:
        import pandas

        if not isinstance(clusters, pandas.DataFrame):
            raise WarpmillError(f"clusters must be a table from cluster, or its path (got {type(clusters).__name__})")
        is_medoid = [_parse_flag(str(flag)) for flag in clusters.get("is_medoid", ())]
        medoid_count = sum(is_medoid)
        if medoid_count == len(reference_ids):
            clusters = clusters.loc[is_medoid]
            _check_medoid_ids(clusters, reference_ids)
    if not medoid_count:
        raise WarpmillError("clusters must flag a record of each cluster in the column is_medoid")
    cluster_names, medoid_flags = resolve_memberships(clusters, reference_ids, "the reference")
    if sum(medoid_flags) != medoid_count:
        raise WarpmillError(f"the reference contains only {sum(medoid_flags):,} of the {medoid_count:,} medoids")
    return cluster_names, np.array(medoid_flags)


def _check_medoid_ids(medoids: "pandas.DataFrame", reference_ids: list[str]) -> None:
    """Raise WarpmillError unless each row of `medoids` has one of `reference_ids`."""
    missing_ids = set(map(str, medoids.get("id", ()))).difference(reference_ids)
    if missing_ids:
        raise WarpmillError(
            f"the reference lacks the medoid {min(missing_ids)!r}; the ids of an array are its row indices, "
            "so pass all the clustered series as the reference"
        )


def _expand_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def _parse_flag(text: str) -> bool:
    return text.lower() in ("true", "1")


def _convert_to_table(clusters: "pandas.DataFrame | Iterable[object]") -> "pandas.DataFrame":
    """Convert `clusters` to a DataFrame with the column `cluster`."""
    import pandas

    if not isinstance(clusters, pandas.DataFrame):
        return pandas.Series(clusters, dtype=object).to_frame("cluster")
    if "cluster" not in clusters:
        raise WarpmillError("clusters has no column named cluster")
    return clusters


def _match_rows(keys: list[str], record_ids: list[str]) -> list[int]:
    """Return the index in `keys` of each of `record_ids`. `keys` contains either ids or row numbers."""
    row_numbers = [str(row) for row in range(len(keys))]
    if keys in (record_ids, row_numbers):
        return list(range(len(keys)))
    key_indices = {key: index for index, key in enumerate(keys)}
    matchings = {
        tuple(key_indices[key] for key in record_keys)
        for record_keys in (record_ids, row_numbers)
        if key_indices.keys() == set(record_keys)
    }
    if len(matchings) == 1:
        return list(matchings.pop())
    if matchings:
        raise WarpmillError(
            "clusters: the ids are ambiguous, matching both the series' ids and their row numbers; "
            "specify the rows in the order of the series"
        )
    missing_id = next(record_id for record_id in record_ids if record_id not in key_indices)
    raise WarpmillError(f"clusters has no row for the series {missing_id!r}; pass a list to match by position")
