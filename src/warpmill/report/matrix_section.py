"""Describe a matrix store. The plots use an evenly spaced sample, so their cost is independent of the matrix size."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from warpmill.core.errors import format_count
from warpmill.report.class_panels import build_confusion_panels, group_categories
from warpmill.report.consensus_panels import build_consensus_panels
from warpmill.report.content import BarChart, Dendrogram, Heatmap, Panel, PanelGroup, Section, SweepPlot, Table
from warpmill.report.layout import compute_linkage
from warpmill.report.results import MatrixResult
from warpmill.report.tables import Row, is_true, iter_rows
from warpmill.storage.matrix_store import MatrixStore

_MAX_SAMPLED_RECORD_COUNT = 400
_MAX_SAMPLED_VALUE_COUNT = 200_000
_MAX_LISTED_CLUSTER_COUNT = 24
_HISTOGRAM_BIN_COUNT = 40
_DEFAULT_LINKAGE = "complete"
_COLOR_SCALE_PERCENTILES = (1, 99)  # The colour scale spans these percentiles, which excludes outliers.
_LAYOUT_DESCRIPTIONS = {"matrix": "", "neighbors": ", nearest neighbours only", "pairs": ", close pairs only"}


def build_matrix_section(result: MatrixResult, *, include_plots: bool) -> Section:
    """Return the section for `result`. If `include_plots` is false, read none of the matrix's values."""
    store = MatrixStore(result.location)
    query_count, reference_count = store.shape
    summary = (
        f"{store.attributes['options'].get('metric', store.attributes['method'])} {store.measure}, "
        f"{query_count:,} x {reference_count:,}{_LAYOUT_DESCRIPTIONS[store.layout]}."
    )
    section = Section(result.name, [summary], provenance=dict(store.attributes))
    if learned_window := store.attributes.get("learned_window"):
        section.sentences.append(
            f"The learned window is {learned_window['window']}, with "
            f"{format_count(learned_window['errors'], 'leave-one-out error')} in {learned_window['records']:,} series."
        )
    if result.assignments:
        section.tables.append(_build_assignment_table(result.assignments))
    cluster_rows = _read_cluster_rows(result.clusters, store) if result.clusters else []
    if cluster_rows:
        section.tables.append(_build_cluster_table(cluster_rows))
    cluster_scores = result.cluster_provenance.get("scores", [])
    section.tables.append(Table("Cluster scores", [scores for scores in cluster_scores if len(scores) > 1]))
    if result.accuracy:
        section.tables.append(Table("Nearest-neighbour accuracy", list(iter_rows(result.accuracy))))
    if not include_plots:
        return section

    if store.reduced:
        panels = _build_histogram_panels(store.sample_values(_MAX_SAMPLED_VALUE_COUNT), store.measure)
        is_sampled = store.value_count > _MAX_SAMPLED_VALUE_COUNT
    else:
        panels = _build_dense_panels(store, _encode_clusters(cluster_rows), _get_linkage(result.cluster_provenance))
        is_sampled = max(store.shape) > _MAX_SAMPLED_RECORD_COUNT
    panels += _build_score_panels(cluster_scores)
    panels += build_confusion_panels(store, result.predictions)
    section.panel_groups.append(PanelGroup(panels))
    if is_sampled:
        section.sentences.append("The matrix figures show an even sample.")
    if result.consensus:
        members = result.consensus_preview.get("members", ())
        section.panel_groups.append(build_consensus_panels(result.consensus, result.coverage, members))
    return section


def _read_cluster_rows(path: Path, store: MatrixStore) -> list[Row]:
    """Return the rows of the cluster table at `path`, or no rows if its ids are not those of `store`."""
    if not store.symmetric:
        return []
    rows = list(iter_rows(path))
    record_ids = store.read_ids("query")
    # The writer prefixes an apostrophe to an id that a spreadsheet would evaluate as a formula.
    table_ids = [row.get("id", "").removeprefix("'") for row in rows]
    if table_ids != [record_id.removeprefix("'") for record_id in record_ids]:
        return []
    return [row | {"id": record_id} for row, record_id in zip(rows, record_ids, strict=True)]


def _build_cluster_table(cluster_rows: Sequence[Row]) -> Table:
    medoid_ids = {row["cluster"]: row["id"] for row in cluster_rows if is_true(row.get("is_medoid", ""))}
    member_counts = Counter(row["cluster"] for row in cluster_rows)
    rows = [
        {"cluster": cluster, "members": member_count, "medoid": medoid_ids.get(cluster, "")}
        for cluster, member_count in member_counts.most_common(_MAX_LISTED_CLUSTER_COUNT)
    ]
    if len(rows) < len(member_counts):
        return Table(f"The largest of {len(member_counts):,} clusters", rows)
    return Table("Clusters", rows)


def _build_assignment_table(path: Path) -> Table:
    """Return the number of queries that the predictions at `path` assign to each of the most frequent clusters."""
    query_counts = Counter(row["predicted_label"] or "(none)" for row in iter_rows(path))
    rows = [
        {"cluster": cluster, "queries": query_count}
        for cluster, query_count in query_counts.most_common(_MAX_LISTED_CLUSTER_COUNT)
    ]
    if len(rows) < len(query_counts):
        return Table(f"Assignments to the most frequent of {len(query_counts):,} clusters", rows)
    return Table("Assignments to clusters", rows)


def _encode_clusters(cluster_rows: Sequence[Row]) -> np.ndarray | None:
    """Return each record's cluster index, numbered by first appearance, or None if `cluster_rows` is empty."""
    if not cluster_rows:
        return None
    index_by_cluster: dict[str, int] = {}
    return np.array([index_by_cluster.setdefault(row["cluster"], len(index_by_cluster)) for row in cluster_rows])


def _build_dense_panels(store: MatrixStore, cluster_indices: np.ndarray | None, linkage: str | None) -> list[Panel]:
    """Return the heatmap, dendrogram and histogram of the full matrix `store`, ordered by `cluster_indices`.

    The dendrogram requires a `linkage`, and a symmetric matrix of distances or identities.
    """
    row_classes, column_classes, class_names = _encode_classes(store)
    row_indices = _sample_axis(store, 0, row_classes if cluster_indices is None else cluster_indices)
    column_indices = row_indices if store.symmetric else _sample_axis(store, 1, column_classes)
    submatrix = store.read_submatrix(row_indices, column_indices).astype(np.float64)
    pair_values = submatrix[np.triu_indices(len(submatrix), 1)] if store.symmetric else submatrix.ravel()

    dendrogram_panels = []
    if store.symmetric and len(submatrix) > 1 and store.measure != "score":
        distances = 1 - submatrix if store.higher_is_closer else submatrix
        merges, display_order = compute_linkage(distances, linkage or _DEFAULT_LINKAGE)
        if linkage:
            record_ids = store.read_ids("query")
            leaf_colors = _select_items(row_classes if cluster_indices is None else cluster_indices, row_indices)
            dendrogram = Dendrogram(merges, display_order, [record_ids[index] for index in row_indices], leaf_colors)
            dendrogram_panels.append(Panel(dendrogram, f"{linkage.capitalize()} linkage"))
        if cluster_indices is not None:
            display_order = display_order[np.argsort(cluster_indices[row_indices[display_order]], kind="stable")]
        submatrix = submatrix[np.ix_(display_order, display_order)]
        row_indices = column_indices = row_indices[display_order]

    scale_values = pair_values if len(pair_values) else submatrix
    scale_min, scale_max = np.percentile(scale_values, _COLOR_SCALE_PERCENTILES).tolist()
    close_value, distant_value = (scale_max, scale_min) if store.higher_is_closer else (scale_min, scale_max)
    heatmap = Heatmap(
        submatrix,
        close_value,
        distant_value,
        _select_items(cluster_indices, row_indices),
        _select_items(row_classes, row_indices),
        _select_items(column_classes, column_indices),
    )
    caption = "The matrix" if cluster_indices is None else "The matrix, ordered by cluster (left strip)"
    if class_names:
        caption += ". Classes:" if cluster_indices is None else ". Classes (top strip):"
    histogram_panels = _build_histogram_panels(pair_values, store.measure)
    return [Panel(heatmap, caption, class_names), *dendrogram_panels, *histogram_panels]


def _encode_classes(store: MatrixStore) -> tuple[np.ndarray | None, np.ndarray | None, list[str]]:
    """Return the colour indices of any query and reference labels of `store`, and the name of each colour."""
    role_labels = [store.read_labels(role) or [] for role in ("query", "reference")]
    indices, class_names = group_categories(chain(*role_labels))
    query_classes, reference_classes = (
        np.array([indices[label] for label in labels]) if labels else None for labels in role_labels
    )
    return query_classes, reference_classes, class_names


def _sample_axis(store: MatrixStore, axis: int, categories: np.ndarray | None) -> np.ndarray:
    """Return a sample of the records of `store` along `axis`, sorted by `categories` to preserve their proportions."""
    indices = store.list_sample_candidates(axis)
    if categories is not None:
        indices = indices[np.argsort(categories[indices], kind="stable")]
    return indices[_sample_indices(len(indices))]


def _select_items(values: np.ndarray | None, indices: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[indices]


def _get_linkage(cluster_provenance: Mapping) -> str | None:
    """Return the linkage of the clusters with `cluster_provenance`, or None if they are not hierarchical."""
    options = cluster_provenance.get("options", {})
    if options.get("method", "hierarchical") != "hierarchical":
        return None
    linkage = options.get("linkage", "auto")
    return _DEFAULT_LINKAGE if linkage == "auto" else linkage


def _build_score_panels(scores: Sequence[Mapping[str, float]]) -> list[Panel]:
    """Return a plot of the `scores` of each number of clusters, or an empty list if there is only one number."""
    if len(scores) < 2:
        return []
    names = [name for name in scores[0] if name != "clusters"]
    curves = [np.array([(index, row[name]) for index, row in enumerate(scores)]) for name in names]
    plot = SweepPlot(curves, [str(row["clusters"]) for row in scores], "clusters", "score", is_fraction=False)
    return [Panel(plot, "Scores by number of clusters", names)]


def _sample_indices(record_count: int) -> np.ndarray:
    """Return evenly spaced indices below `record_count`, including the first and the last."""
    sample_size = min(record_count, _MAX_SAMPLED_RECORD_COUNT)
    return np.linspace(0, record_count - 1, sample_size).round().astype(int)


def _build_histogram_panels(values: np.ndarray, measure: str) -> list[Panel]:
    """Return a list with the histogram of `values`, or an empty list if there are no values."""
    if not len(values):
        return []
    values = values.astype(np.float64)
    minimum = values.min()
    if not np.ptp(values):
        # If all values are equal, draw a single bar whose width is proportional to their magnitude.
        chart = BarChart(values[:1], np.array([len(values)]), measure, "pairs", max(abs(minimum), 1) / 2)
        return [Panel(chart, "Values")]
    bin_width = np.ptp(values) / _HISTOGRAM_BIN_COUNT
    bin_indices = ((values - minimum) / bin_width).astype(int).clip(0, _HISTOGRAM_BIN_COUNT - 1)
    centers = minimum + (np.arange(_HISTOGRAM_BIN_COUNT) + 0.5) * bin_width
    return [Panel(BarChart(centers, np.bincount(bin_indices), measure, "pairs", bin_width), "Values")]
