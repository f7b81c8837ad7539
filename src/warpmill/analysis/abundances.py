"""The abundances and samples of sequences, and the counts of each cluster by sample.

An id may have annotations in the format of USEARCH and vsearch, as in `read7;sample=gut;size=12`.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warpmill.core.collection import Collection
from warpmill.storage.sources import split_extension

_SIZE_ANNOTATION = re.compile(r";size=([^;\s]*)")
_SAMPLE_ANNOTATION = re.compile(r";sample=([^;\s]+)")
_MAX_SIZE_DIGIT_COUNT = 12  # The sum of the abundances of any feasible number of records fits in 64 bits.
_VALID_SIZE = re.compile(f"[1-9][0-9]{{0,{_MAX_SIZE_DIGIT_COUNT - 1}}}")


class SampleCounts(NamedTuple):
    """The names of the `samples`, and an array of their counts for each cluster in `rows`."""

    samples: list[str]
    rows: Iterator[np.ndarray]


def read_abundances(records: Collection) -> np.ndarray:
    """Return the value of the `;size=` annotation of each of `records`, or 1 if it has none."""
    abundances = np.ones(len(records), np.int64)
    for index, match in enumerate(map(_SIZE_ANNOTATION.search, records.ids)):
        if match is None:
            continue
        if not _VALID_SIZE.fullmatch(match[1]):
            raise records.create_record_error(
                index, f"has size={match[1]}; expected a positive integer of at most {_MAX_SIZE_DIGIT_COUNT} digits"
            )
        abundances[index] = int(match[1])
    return abundances


def annotate_abundances(records: Collection, indices: np.ndarray, abundances: np.ndarray) -> Collection:
    """Return `records` with `abundances` as the `;size=` annotations of those at `indices`."""
    ids = list(records.ids)
    for index, abundance in zip(indices.tolist(), abundances.tolist(), strict=True):
        ids[index] = f"{_SIZE_ANNOTATION.sub('', ids[index]).rstrip(';')};size={abundance}"
    return replace(records, ids=ids)


def sum_by_group(abundances: np.ndarray | None, group_indices: np.ndarray) -> np.ndarray:
    """Return, for each record, the sum of `abundances` in its group of `group_indices`. None stands for ones."""
    sums = np.zeros(group_indices.max() + 1, np.int64)
    np.add.at(sums, group_indices, 1 if abundances is None else abundances)
    return sums[group_indices]


def count_samples(records: Collection, cluster_numbers: np.ndarray, abundances: np.ndarray | None) -> SampleCounts:
    """Sum the `abundances` of `records` by sample, for each of `cluster_numbers` in ascending order.

    The samples are in the order of their first records. If `abundances` is None, each record counts once.
    """
    index_by_sample: dict[str, int] = {}
    names = _iter_samples(records)
    sample_indices = np.array([index_by_sample.setdefault(name, len(index_by_sample)) for name in names])

    def sum_members(members: np.ndarray) -> np.ndarray:
        counts = np.zeros(len(index_by_sample), np.int64)
        np.add.at(counts, sample_indices[members], 1 if abundances is None else abundances[members])
        return counts

    order = cluster_numbers.argsort()
    clusters = np.split(order, np.flatnonzero(np.diff(cluster_numbers[order])) + 1)
    return SampleCounts(list(index_by_sample), map(sum_members, clusters))


def _iter_samples(records: Collection) -> Iterator[str]:
    """Yield the sample of each of `records`: its `;sample=` annotation, or else its label, or else its file's name."""
    default_samples = records.labels or records.file_names or [split_extension(Path(records.source))[0]] * len(records)
    for match, default_sample in zip(map(_SAMPLE_ANNOTATION.search, records.ids), default_samples, strict=True):
        yield match[1] if match else default_sample
