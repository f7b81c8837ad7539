"""Join the files of a directory or glob, which contain one series each or any number of sequences."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warpmill.core.collection import Collection, concatenate_collections, create_series_collection, make_ids_unique
from warpmill.core.errors import WarpmillError
from warpmill.core.series_arrays import CHANNELS_LAST
from warpmill.storage.sources import split_extension


class Member(NamedTuple):
    """The records of one file. With `has_series_in_columns`, they are the channels of one series."""

    path: Path
    records: Collection
    has_series_in_columns: bool


def join_members(members: Sequence[Member], source: str) -> Collection:
    """Concatenate the sequences of `members`, or collect one series per member with the file's stem as its id."""
    if all(member.records.kind == "sequences" for member in members):
        return _join_sequences(members, source)
    other_member = next((member for member in members if member.records.kind != members[0].records.kind), None)
    if other_member:
        raise WarpmillError(
            f"{source}: {members[0].path.name} contains {members[0].records.kind}, but {other_member.path.name} "
            f"contains {other_member.records.kind}; select one kind of file with a glob"
        )
    series = []
    for member in members:
        series.append(_extract_series(member, source))
        _check_channels(member, series[-1].shape[1], members[0], series[0].shape[1])
    ids = [split_extension(member.path)[0] for member in members]
    labels = [member.records.labels[0] for member in members if member.records.labels]
    is_labelled = len(labels) == len(members)
    return create_series_collection(series, ids, labels if is_labelled else None, source, CHANNELS_LAST)


def _join_sequences(members: Sequence[Member], source: str) -> Collection:
    """Concatenate the sequences of `members`, with file names that are relative to their common directory."""
    paths = [member.path.absolute() for member in members]
    root = os.path.commonpath([path.parent for path in paths])
    file_names: list[str] = []
    for path, member in zip(paths, members, strict=True):
        file_names += [(path.parent.relative_to(root) / split_extension(path)[0]).as_posix()] * len(member.records)
    records = concatenate_collections([member.records for member in members])
    ids = make_ids_unique(records.ids, len(records), source)
    return replace(records, ids=ids, labels=None, source=source, file_names=file_names)


def _extract_series(member: Member, source: str) -> np.ndarray:
    """Return the only series of `member` as (time, channels)."""
    records = member.records
    if len(records) == 1:
        return records.values
    if not member.has_series_in_columns or records.values.shape[1] > 1:
        raise WarpmillError(
            f"{member.path}: expected one series in each file of {source}, found {len(records)}; "
            "if this is an array of (time, channels), set series_in to columns"
        )
    series = np.full((records.lengths.max(), len(records)), np.nan, records.values.dtype)
    for channel, samples in enumerate(records):
        series[: len(samples), channel] = samples
    return series


def _check_channels(member: Member, channel_count: int, first_member: Member, expected_channel_count: int) -> None:
    """Reject a `member` whose channels differ in number or in name from those of `first_member`."""
    if channel_count != expected_channel_count:
        raise WarpmillError(
            f"{member.path}: has {channel_count} channels, but {first_member.path} has {expected_channel_count}"
        )
    if len(member.records) > 1 and member.records.ids != first_member.records.ids:
        raise WarpmillError(
            f"{member.path}: its columns are {', '.join(member.records.ids)}, and those of {first_member.path} are "
            f"{', '.join(first_member.records.ids)}; specify the channels with value_column"
        )
