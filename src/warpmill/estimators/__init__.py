"""scikit-learn estimators for time series. They require the extra `estimators`."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError("warpmill.estimators requires scikit-learn; install warpmill[estimators]", name="sklearn")

from warpmill.estimators.classifier import KNeighborsClassifier
from warpmill.estimators.clusterers import KMeans, KMedoids

__all__ = ["KMeans", "KMedoids", "KNeighborsClassifier"]
