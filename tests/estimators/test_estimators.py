"""The scikit-learn estimators."""

import numpy as np
import pytest
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import warpmill
from warpmill import WarpmillError, dtw_matrix
from warpmill.estimators import KMeans, KMedoids, KNeighborsClassifier

LABELS = np.random.default_rng(0).choice(list("abc"), 37)


def generate_pulses(layout):
    """Return 24 series in `layout` with an upward or a downward pulse at a random offset, and their directions."""
    generator = np.random.default_rng(0)
    labels = np.tile([-1, 1], 12)
    values = generator.normal(0, 0.1, (len(labels), 20))
    values[np.arange(len(labels)), generator.integers(2, 14, len(labels))] += 3 * labels
    if layout == "unequal":
        return [row[: generator.integers(16, 21)] for row in values], labels
    return np.stack([values, 2 * values], axis=1) if layout == "channels" else values, labels


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(), KMedoids(2), KMeans(2, max_iter=3)], ids=repr)
def test_estimator_passes_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_classifier_matches_scikit_learn_on_precomputed_distances(series, weights, device):
    queries = np.vstack([series[:2], series[:9] ** 2])
    actual = KNeighborsClassifier(4, weights=weights, window=3, device=device).fit(series, LABELS)
    expected = neighbors.KNeighborsClassifier(4, weights=weights, metric="precomputed")
    expected.fit(dtw_matrix(series, window=3), LABELS)
    matrix = dtw_matrix(queries, series, window=3)
    np.testing.assert_allclose(actual.predict_proba(queries), expected.predict_proba(matrix), atol=1e-6)
    np.testing.assert_array_equal(actual.kneighbors(queries), expected.kneighbors(matrix))
    np.testing.assert_array_equal(actual.kneighbors(None, 2, False), expected.kneighbors(None, 2, False))


def test_classifier_matches_classify_with_a_learned_window(series):
    classifier = KNeighborsClassifier(4, window="learn").fit(series, LABELS)
    result = dtw_matrix(series**2, series, reference_labels=LABELS, window="learn", labelled=True)
    assert classifier.window_ == result.attrs["options"]["window"]
    assert classifier.predict(series**2).tolist() == warpmill.classify(result, 4).predicted_label.tolist()


@pytest.mark.parametrize("layout", ["table", "channels", "unequal"])
def test_estimators_work_in_pipeline_and_grid_search(layout):
    values, labels = generate_pulses(layout)
    for estimator in (KNeighborsClassifier(), KMedoids(2), KMeans(2, random_state=0)):
        pipeline = make_pipeline(FunctionTransformer(), estimator.set_params(channel_axis=-2))
        grid = {f"{pipeline.steps[-1][0]}__window": [0, None]}
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(values, labels)
        assert search.best_estimator_[-1].window is None
        assert abs(np.corrcoef(search.predict(values), labels)[0, 1]) == pytest.approx(1)


def test_medoids_match_the_cluster_function(series):
    model = KMedoids(4, znorm=True).fit(series)
    expected = warpmill.cluster(dtw_matrix(series, znorm=True), clusters=4)
    assert (model.labels_ + 1).tolist() == expected.cluster.tolist() == (model.predict(series) + 1).tolist()
    assert sorted(model.medoid_indices_) == np.flatnonzero(expected.is_medoid).tolist()
    np.testing.assert_array_equal(model.cluster_centers_, series[model.medoid_indices_])
    assert model.score(series) == pytest.approx(-model.inertia_)


def test_converged_centers_are_barycenters_of_their_members(series, device):
    options = {"znorm": True, "window": 3, "dtype": "float64", "device": device}
    model = KMeans(3, n_init=2, tol=0, random_state=0, **options).fit(series)
    np.testing.assert_array_equal(model.predict(series), model.labels_)
    assert model.score(series) == pytest.approx(-model.inertia_)
    values = series.astype(float)
    values = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    for index, center in enumerate(model.cluster_centers_):
        (result,) = warpmill.consensus(values[model.labels_ == index], start=center, window=3)
        np.testing.assert_allclose(result.series, center, atol=1e-5)


def test_more_clusters_than_distinct_series_yield_zero_inertia():
    model = KMeans(3, random_state=0).fit([[0, 1, 2], [0, 1, 2], [5, 5, 0], [5, 5, 0]])
    assert model.inertia_ == 0
    assert len(set(model.labels_)) == 2


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KNeighborsClassifier(0), "n_neighbors must be a positive integer"),
        (KNeighborsClassifier(weights="rank"), "weights must be"),
        (KNeighborsClassifier(metric="cosine"), "metric"),
        (KNeighborsClassifier(metric="msm", epsilon=1), "epsilon"),
        (KMedoids(38), r"n_clusters \(38\) exceeds"),
        (KMedoids(window="learn"), "window: learn requires"),
        (KMeans(tol=-1), "tol must be"),
    ],
)
def test_invalid_parameter_is_rejected_by_fit(series, estimator, message):
    with pytest.raises(WarpmillError, match=message):
        estimator.fit(series, LABELS)


def test_other_channel_count_than_in_fit_is_rejected():
    classifier = KNeighborsClassifier().fit(np.zeros((2, 5)), [0, 1])
    with pytest.raises(warpmill.WarpmillError, match=r"channel count of the training series, 1 \(got 3\)"):
        classifier.predict(np.zeros((2, 5, 3)))
