"""Sample series and utilities for the tests of the readers."""

import gzip

import numpy as np
import pandas as pd

from warpmill import read

RAGGED_SERIES = [[0.5, 1.25, -2.0], [3.5, 4.0], [1000.25, 0.0, 7.0]]
RECTANGULAR_SERIES = np.array([[0.5, 1.25, -2.0], [3.5, 4.0, 1.0]])
DATES = pd.date_range("2020-01-09", periods=3)


def write_text(path, text):
    """Write `text` to `path` without newline translation, compressed if `path` ends in `.gz`, and return `path`."""
    content = text.encode()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def read_text(path, text, **options):
    """Write `text` to `path`, and read its records with `options`."""
    return read(write_text(path, text), **options)


def list_samples(collection):
    """Return the series of `collection` as nested lists."""
    return [series.tolist() for series in collection]
