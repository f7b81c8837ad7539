"""Generate distance matrices, and compare partitions."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform


def generate_distance_matrix(record_count, dimension_count=4, seed=0):
    """Return the Euclidean distances of `record_count` normal random points in `dimension_count` dimensions."""
    return squareform(pdist(np.random.default_rng(seed).normal(size=(record_count, dimension_count))))


def renumber_clusters(labels):
    """Return `labels` as numbers from 1, in the order of first occurrence."""
    codes, _ = pd.factorize(np.asarray(labels))
    return (codes + 1).tolist()
