"""Read the `.ts` format of the UEA archive, sktime and aeon."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from warpmill.core.collection import Collection, create_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import ReadOptions
from warpmill.core.series_arrays import CHANNELS_LAST
from warpmill.core.text import Line, format_excerpt, normalize_label, read_lines, split_sections
from warpmill.formats.readers.sample_text import DEFAULT_BATCH_SIZE, TextRecord, parse_records
from warpmill.formats.record_markers import TS_METADATA_PREFIX

_TIMESTAMP_PAIR = re.compile(r"\(([^()]*),([^(),]*)\)")
_COLON_OUTSIDE_PARENTHESES = re.compile(r":(?![^()]*\))")


class _Metadata(BaseModel, defer_build=True):
    """The comment in a file that warpmill wrote. `label_names` maps a class in the file to its exact label."""

    dtype: Literal["float32", "float64"]
    ids: list[str]
    label_names: dict[str, str]


class _Header(NamedTuple):
    """The declarations above `@data`. `channel_count` and `length` are as written, or empty if undeclared."""

    has_labels: bool
    has_timestamps: bool
    class_names: set[str]
    channel_count: str
    length: str


def read_file(path: Path, options: ReadOptions, batch_size: int = DEFAULT_BATCH_SIZE) -> Collection:
    """Read the series and labels at `path`, and the ids if warpmill wrote the file."""
    lines = read_lines(path)
    header_lines, record_lines = split_sections(lines, path)
    metadata = _parse_metadata(lines[0], len(record_lines), path)
    header = _parse_header(header_lines)
    records, class_names = _split_records(record_lines, header)
    series = list(parse_records(records, metadata.dtype if metadata else "float64", batch_size))
    for record, samples in zip(records, series, strict=True):
        if header.length and str(len(samples)) != header.length:
            raise WarpmillError(
                f"{record.location}: @seriesLength is {header.length}, but the record has {len(samples)} samples"
            )
    label_by_class = {name: normalize_label(name) for name in set(class_names)}
    if metadata:
        label_by_class |= metadata.label_names
    labels = [label_by_class[name] for name in class_names]
    ids = metadata.ids if metadata else None
    return create_series_collection(series, ids, labels or None, str(path), CHANNELS_LAST)


def _parse_metadata(first_line: str, record_count: int, path: Path) -> _Metadata | None:
    if not first_line.startswith(TS_METADATA_PREFIX + "{"):
        return None
    hint = "correct the comment, or delete it to use row indices as ids"
    try:
        metadata = _Metadata.model_validate_json(first_line.removeprefix(TS_METADATA_PREFIX))
    except ValidationError as error:
        raise WarpmillError(f"{path}: line 1: invalid metadata ({error.errors()[0]['msg']}); {hint}") from None
    if len(metadata.ids) != record_count:
        raise WarpmillError(f"{path}: line 1: there are {len(metadata.ids)} ids for {record_count} records; {hint}")
    return metadata


def _parse_header(lines: list[Line]) -> _Header:
    arguments_by_tag = {}
    for line in lines:
        tag, *arguments = line.text.split()
        arguments_by_tag[tag.lower()] = arguments

    def get_setting(tag: str) -> str:
        arguments = arguments_by_tag.get(tag)
        return arguments[0].lower() if arguments else ""

    channel_count = get_setting("@dimensions") or get_setting("@dimension")
    if not channel_count and get_setting("@univariate") == "true":
        channel_count = "1"
    return _Header(
        has_labels="true" in (get_setting("@classlabel"), get_setting("@targetlabel")),
        has_timestamps=get_setting("@timestamps") == "true",
        class_names={normalize_label(name).lower() for name in arguments_by_tag.get("@classlabel", [])[1:]},
        channel_count=channel_count,
        length=get_setting("@serieslength") if get_setting("@equallength") == "true" else "",
    )


def _split_records(lines: list[Line], header: _Header) -> tuple[list[TextRecord], list[str]]:
    """Split each of `lines` into its channels and its class, and validate both against `header`."""
    records = []
    class_names = []
    channel_count = header.channel_count
    for location, text in lines:
        channels = _COLON_OUTSIDE_PARENTHESES.split(text) if header.has_timestamps else text.split(":")
        if header.has_labels:
            class_name = channels.pop().strip()
            if not channels or not class_name:
                raise WarpmillError(f"{location}: the record has no label after a colon")
            if header.class_names and normalize_label(class_name).lower() not in header.class_names:
                raise WarpmillError(
                    f"{location}: {format_excerpt(class_name)} is not one of the classes in @classLabel"
                )
            class_names.append(class_name)
        channel_count = channel_count or str(len(channels))
        if str(len(channels)) != channel_count:
            raise WarpmillError(f"{location}: expected {channel_count} channels, found {len(channels)}")
        if header.has_timestamps:
            channels = _remove_timestamps(channels, location)
        records.append(TextRecord(location, channels))
    return records, class_names


def _remove_timestamps(channels: list[str], error_location: str) -> list[str]:
    """Reduce each of `channels` from `(time,value)` pairs to comma-separated values, in file order."""
    for channel in channels:
        unparsed_text = _TIMESTAMP_PAIR.sub("", channel).strip(", \t")
        if unparsed_text:
            raise WarpmillError(f"{error_location}: expected (time,value) pairs, found {format_excerpt(unparsed_text)}")
    pairs_by_channel = [_TIMESTAMP_PAIR.findall(channel) for channel in channels]
    distinct_time_axes = {tuple(time.strip() for time, _ in pairs) for pairs in pairs_by_channel}
    if len(distinct_time_axes) > 1:
        raise WarpmillError(f"{error_location}: the channels have different timestamps")
    return [",".join(value for _, value in pairs) for pairs in pairs_by_channel]
