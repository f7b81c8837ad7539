"""The colours of classes, and the confusion matrix of a matrix store."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from warpmill.analysis.accuracy import get_unsupported_reason
from warpmill.analysis.classification import classify_queries
from warpmill.analysis.neighbors import NO_RECORD
from warpmill.report.content import COLOR_COUNT, ConfusionMatrix, Panel
from warpmill.report.tables import iter_rows
from warpmill.storage.matrix_store import MatrixStore

_MAX_CONFUSION_CLASS_COUNT = 16
_MAX_CLASSIFIED_VALUE_COUNT = 25_000_000
_OTHER_CLASSES = "(other)"
_NO_PREDICTION = "(none)"


def group_categories(names: Iterable[str], max_count: int = COLOR_COUNT) -> tuple[dict[str, int], list[str]]:
    """Return an index for each of `names`, and the name of each of at most `max_count` indices.

    If there are more distinct names, the least frequent ones share the last index.
    """
    counts = Counter(names)
    listed_count = max_count if len(counts) <= max_count else max_count - 1
    listed_names = sorted((name for name, _ in counts.most_common(listed_count)), key=_get_sort_key)
    indices = dict.fromkeys(counts, listed_count) | {name: index for index, name in enumerate(listed_names)}
    return indices, listed_names + [_OTHER_CLASSES] * (len(counts) > max_count)


def build_confusion_panels(store: MatrixStore, predictions_path: Path | None) -> list[Panel]:
    """Return the confusion matrix of the table at `predictions_path`, or else of the nearest neighbours in `store`.

    The list is empty without query labels, or if `store` is too large to classify quickly.
    """
    labels = store.read_labels("query")
    if labels is None:
        return []
    if predictions_path:
        # The writer prefixes an apostrophe to a label that a spreadsheet would evaluate as a formula.
        label_pairs = [
            (row["label"].removeprefix("'"), row["predicted_label"].removeprefix("'") or None)
            for row in iter_rows(predictions_path)
        ]
        return [Panel(_count_label_pairs(label_pairs), "Confusion matrix of the predictions")]
    if store.value_count > _MAX_CLASSIFIED_VALUE_COUNT or get_unsupported_reason(store):
        return []
    reference_labels = store.read_labels("reference") or []
    indices = classify_queries(store, reference_labels, 1).neighbor_indices.tolist()
    predicted_labels = [None if index == NO_RECORD else reference_labels[index] for index in indices]
    label_pairs = list(zip(labels, predicted_labels, strict=True))
    return [Panel(_count_label_pairs(label_pairs), "Confusion matrix of the nearest neighbours")]


def _count_label_pairs(label_pairs: Sequence[tuple[str, str | None]]) -> ConfusionMatrix:
    """Count the (label, predicted label) pairs `label_pairs`. Queries without a prediction get a further column."""
    names = (name for pair in label_pairs for name in pair if name is not None)
    indices, class_names = group_categories(names, _MAX_CONFUSION_CLASS_COUNT)
    class_count = len(class_names)
    counts = np.zeros((class_count, class_count + 1), int)
    for (label, predicted_label), count in Counter(label_pairs).items():
        counts[indices[label], class_count if predicted_label is None else indices[predicted_label]] += count
    if counts[:, -1].any():
        return ConfusionMatrix(counts, [*class_names, _NO_PREDICTION])
    return ConfusionMatrix(counts[:, :-1], class_names)


def _get_sort_key(name: str) -> tuple[int, str]:
    """Return a key that sorts `name` numerically if it is an integer, and otherwise alphabetically."""
    return (len(name) if name.isdecimal() else 0, name)
