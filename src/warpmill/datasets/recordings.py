"""Open the recordings of a search, without loading them where the format allows it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from warpmill.core.dataset import Dataset
from warpmill.core.read_options import ReadOptions
from warpmill.core.recordings import Recordings
from warpmill.datasets.loading import load_dataset
from warpmill.datasets.options import DatasetOptions
from warpmill.formats.readers.lazy_arrays import open_stored_arrays
from warpmill.storage.locations import is_local_path
from warpmill.storage.sources import compute_source_digest, read_store_type


class RecordingSource(NamedTuple):
    """`recordings`, with the `dataset` that contains them unless they are streamed from their files.

    `describe_origin` returns their provenance as `load_dataset` does. It reads a streamed file, to hash it.
    """

    recordings: Recordings
    describe_origin: Callable[[], dict]
    dataset: Dataset | None = None


def open_recordings(description: Mapping[str, object]) -> RecordingSource:
    """Open the series of `description`, which is the argument of `load_dataset`."""
    if path := str(description.get("path") or ""):
        options = DatasetOptions.parse_values(description)
        if is_local_path(path) and not read_store_type(path) and (recordings := open_stored_arrays(path, options)):
            read_options = options.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)
            fields = {"records": len(recordings.ids), **read_options}
            return RecordingSource(recordings, lambda: {"path": path, "sha256": compute_source_digest(path), **fields})
    return wrap_dataset(load_dataset(description))


def wrap_dataset(dataset: Dataset) -> RecordingSource:
    """Return the series of `dataset`, which is in memory."""
    recordings = Recordings.wrap_collection(dataset.get_collection("search", "series"))
    return RecordingSource(recordings, lambda: dataset.origin, dataset)
