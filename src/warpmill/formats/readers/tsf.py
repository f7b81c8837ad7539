"""Read the `.tsf` format of the Monash forecasting archive: colon-separated attributes, then the samples."""

import re
from pathlib import Path

from warpmill.core.collection import Collection, create_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import ReadOptions
from warpmill.core.series_arrays import CHANNELS_LAST
from warpmill.core.text import read_lines, split_sections
from warpmill.formats.readers.sample_text import TextRecord, parse_records

_ATTRIBUTE_DECLARATION = re.compile(r"@attribute\s+(\S+)\s+(\S+)", re.I)


def read_file(path: Path, options: ReadOptions) -> Collection:
    """Read the series at `path`. The ids are the first string attribute, and the labels `options.label_column`."""
    # The comments of the archive's files are in Windows-1252.
    header_lines, record_lines = split_sections(read_lines(path, comment_prefix=b"#"), path)
    declarations = [match for line in header_lines if (match := _ATTRIBUTE_DECLARATION.match(line.text))]
    names = [match[1] for match in declarations]
    label_name = None if options.labels else options.label_column
    if label_name and label_name not in names:
        raise WarpmillError(f"{path}: label_column must be one of the attributes {names} (got {label_name!r})")
    records = []
    attribute_rows = []
    for location, text in record_lines:
        *attributes, samples = text.split(":")
        if len(attributes) != len(names):
            raise WarpmillError(f"{location}: expected {len(names)} attributes, found {len(attributes)}")
        attribute_rows.append(map(str.strip, attributes))
        records.append(TextRecord(location, [samples]))
    values_by_name = dict(zip(names, zip(*attribute_rows, strict=True), strict=True))
    ids = next((values_by_name[match[1]] for match in declarations if match[2].lower() == "string"), None)
    labels = values_by_name[label_name] if label_name else None
    return create_series_collection(list(parse_records(records)), ids, labels, str(path), CHANNELS_LAST)
