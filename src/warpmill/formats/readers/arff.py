"""Read Weka's ARFF, with one attribute per sample, or with the UEA archive's relational attribute of channels."""

import re
from pathlib import Path
from typing import NamedTuple

from warpmill.core.collection import Collection, create_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import ReadOptions
from warpmill.core.series_arrays import CHANNELS_LAST
from warpmill.core.text import ID_NAMES, LABEL_NAMES, Line, format_excerpt, normalize_label, read_lines, split_sections
from warpmill.formats.readers.sample_text import TextRecord, parse_records

_QUOTED_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE_DECLARATION = re.compile(rf"@attribute\s+({_QUOTED_TEXT}|[^\s{{]+)\s*(\{{.*\}}|\w+)", re.I)
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED_TEXT}|[^,]*)\s*(?=,|$)")
_ESCAPED_CHARACTER = re.compile(r"""\\(['"\\%])""")
_NUMERIC_TYPES = ("numeric", "real", "integer")
_CHANNEL_SEPARATOR = "\\n"  # The rows of a relational value are separated by an escaped line feed.
_MISSING_LABEL = "?"


class _Attribute(NamedTuple):
    """A declared attribute, with its name and type in lower case. Only a nominal attribute has `class_names`."""

    name: str
    type_name: str
    location: str
    class_names: set[str]


def read_file(path: Path, options: ReadOptions) -> Collection:
    """Read the series at `path`, with any ids and labels."""
    header_lines, record_lines = split_sections(read_lines(path), path)
    attributes, nested_attribute_count = _parse_attributes(header_lines)
    id_index, label_index, sample_indices = _assign_roles(attributes, path)
    records = []
    ids = []
    labels = []
    for location, text in record_lines:
        cells = _split_record(text, len(attributes), location)
        if id_index is not None:
            ids.append(cells[id_index].strip())
        if label_index is not None:
            labels.append(_parse_label(cells[label_index], attributes[label_index], location))
        if nested_attribute_count:
            channels = cells[sample_indices[0]].removesuffix(_CHANNEL_SEPARATOR).split(_CHANNEL_SEPARATOR)
        else:
            channels = [",".join(cells[index] for index in sample_indices)]
        records.append(TextRecord(location, channels))
    series = list(parse_records(records))
    expected_shape = (nested_attribute_count or len(sample_indices), series[0].shape[1])
    for record, samples in zip(records, series, strict=True):
        if samples.shape != expected_shape:
            raise WarpmillError(
                f"{record.location}: expected (samples, channels) of {expected_shape}, found {samples.shape}"
            )
    return create_series_collection(series, ids or None, labels or None, str(path), CHANNELS_LAST)


def _parse_attributes(header_lines: list[Line]) -> tuple[list[_Attribute], int]:
    """Return the top-level attributes in `header_lines`, and the number nested in a relational attribute."""
    attributes = []
    nested_attribute_count = 0
    is_inside_relation = False
    for location, text in header_lines:
        match = _ATTRIBUTE_DECLARATION.match(text)
        if match and is_inside_relation:
            nested_attribute_count += 1
        elif match:
            attributes.append(_create_attribute(match[1], match[2], location))
            is_inside_relation = attributes[-1].type_name == "relational"
        elif text.lower().startswith("@end"):
            is_inside_relation = False
        elif not text.lower().startswith("@relation"):
            raise WarpmillError(f"{location}: expected @attribute NAME TYPE, found {format_excerpt(text)}")
    return attributes, nested_attribute_count


def _create_attribute(name: str, type_name: str, location: str) -> _Attribute:
    class_names = set()
    if type_name.startswith("{"):
        class_names = {normalize_label(cell.strip()) for cell in _split_cells(type_name[1:-1])}
    return _Attribute(_unquote_cell(name).lower(), type_name.lower(), location, class_names)


def _assign_roles(attributes: list[_Attribute], path: Path) -> tuple[int | None, int | None, list[int]]:
    """Return the indices of the id, the label and the samples among the `attributes` of the file `path`."""
    id_index = None
    label_index = None
    sample_indices: list[int] = []
    is_relational = any(attribute.type_name == "relational" for attribute in attributes)
    for index, attribute in enumerate(attributes):
        is_string = attribute.type_name == "string"
        is_id = is_string or attribute.name in ID_NAMES or (is_relational and attribute.class_names)
        is_final_label = index == len(attributes) - 1 and (is_relational or is_string)
        if index == 0 and is_id and attribute.name not in LABEL_NAMES:
            id_index = index
        elif attribute.type_name == "relational" and not sample_indices:
            sample_indices.append(index)
        elif label_index is None and (attribute.class_names or attribute.name in LABEL_NAMES or is_final_label):
            label_index = index
        elif attribute.type_name in _NUMERIC_TYPES and not is_relational:
            sample_indices.append(index)
        else:
            raise WarpmillError(
                f"{attribute.location}: attribute {attribute.name!r} is not a sample, the id or the only label"
            )
    if not sample_indices:
        raise WarpmillError(f"{path}: there are no numeric attributes")
    return id_index, label_index, sample_indices


def _split_record(text: str, attribute_count: int, error_location: str) -> list[str]:
    if text.startswith("{"):
        raise WarpmillError(f"{error_location}: sparse ARFF is not supported; save the file as dense ARFF")
    cells = _split_cells(text)
    if len(cells) != attribute_count:
        raise WarpmillError(f"{error_location}: expected {attribute_count} values, found {len(cells)}")
    return cells


def _parse_label(cell: str, attribute: _Attribute, error_location: str) -> str:
    label = normalize_label(cell.strip())
    if attribute.class_names and label != _MISSING_LABEL and label not in attribute.class_names:
        raise WarpmillError(f"{error_location}: {format_excerpt(cell)} is not one of the declared classes")
    return label


def _split_cells(text: str) -> list[str]:
    if "'" not in text and '"' not in text:
        return text.split(",")
    return [_unquote_cell(cell.strip()) for cell in _CELL.findall(text)]


def _unquote_cell(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\""
    return _ESCAPED_CHARACTER.sub(r"\1", cell[1:-1]) if is_quoted else cell
