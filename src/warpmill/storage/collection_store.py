"""A dataset as a chunked Zarr store, from which a worker reads only the records that it needs."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.dataset import Dataset
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import GRAPH_FLAG_NAMES, Graphs, Labels
from warpmill.storage.groups import ValidatedGroup, consolidate_metadata, create_group, write_array
from warpmill.storage.workspace import Workspace, copy_store


def write_collection_store(path: Path, dataset: Dataset) -> None:
    records = dataset.records
    flags = {name: True for name in GRAPH_FLAG_NAMES if getattr(records, name, False)}
    group = create_group(path, "collection", {"origin": dataset.origin, **flags})
    write_array(group, "offsets", ("boundary",), records.offsets)
    write_array(group, "ids", ("record",), records.ids)
    if records.labels:
        write_array(group, "labels", ("record",), records.labels)
    if isinstance(records, Graphs):
        write_array(group, "edges", ("edge", "end"), records.edges)
        write_array(group, "vertex_ids", ("vertex",), records.vertex_ids)
        for element, labels in (("vertex", records.vertex_labels), ("edge", records.edge_labels)):
            if labels:
                write_array(group, f"{element}_labels", (element,), labels.codes)
                write_array(group, f"{element}_label_names", (f"{element}_label",), labels.names)
    else:
        dimensions = ("position", "channel") if records.kind == "series" else ("position",)
        write_array(group, "values", dimensions, records.values)
        if records.file_names:
            write_array(group, "file_names", ("record",), records.file_names)
    consolidate_metadata(path)


def read_collection_store(location: str) -> Dataset:
    group = ValidatedGroup(location, "collection")

    def read_labels(element: str) -> Labels:
        return Labels(group.read_array(f"{element}_labels"), group.read_array(f"{element}_label_names").tolist())

    origin = group.attributes["origin"]
    offsets = group.read_array("offsets")
    ids = group.read_array("ids").tolist()
    labels = group.read_strings("labels")
    if "edges" not in group.arrays:
        file_names = group.read_strings("file_names")
        records = Collection(group.read_array("values"), offsets, ids, labels, origin["path"], file_names=file_names)
        return Dataset(records, origin, location)
    graphs = Graphs(
        offsets=offsets,
        vertex_ids=group.read_array("vertex_ids").tolist(),
        vertex_labels=read_labels("vertex"),
        edges=group.read_array("edges"),
        edge_labels=read_labels("edge") if "edge_labels" in group.arrays else None,
        ids=ids,
        labels=labels,
        source=origin["path"],
        **{name: group.attributes.get(name, False) for name in GRAPH_FLAG_NAMES},
    )
    return Dataset(graphs, origin, location)


def share_dataset(dataset: Dataset, workspace: Workspace) -> str:
    """Return the location of a collection store of `dataset` in `workspace`, which workers can read."""
    if dataset.location:
        snapshot_path = snapshot_store(dataset.location, workspace)
        if ValidatedGroup(str(snapshot_path), "collection").attributes["origin"] == dataset.origin:
            return workspace.share_with_workers(snapshot_path)
    path = workspace.create_temporary_path("collection.zarr")
    write_collection_store(path, dataset)
    return workspace.share_with_workers(path)


def snapshot_store(location: str, workspace: Workspace) -> Path:
    """Hard-link the local store at `location` into `workspace`, to isolate it from concurrent replacement."""
    path = workspace.create_temporary_path("snapshot.zarr")
    status_before = Path(location).stat()
    copy_store(location, str(path), link=True)
    if not os.path.samestat(status_before, Path(location).stat()):
        raise WarpmillError(f"{location}: the store was replaced by a concurrent run; rerun the command")
    return path


@dataclass
class CollectionStore:
    """Reads ranges of records. It is pickled as its location, and opens the store on first use."""

    location: str

    @cached_property
    def _group(self) -> ValidatedGroup:
        return ValidatedGroup(self.location, "collection")

    @cached_property
    def _offsets(self) -> np.ndarray:
        return self._group.read_array("offsets")

    def slice_records(self, start: int, stop: int) -> Collection:
        """Return the records from `start` to `stop`, with their indices as ids."""
        offsets = self._offsets[start : stop + 1]
        values = self._group.read_array("values", slice(offsets[0], offsets[-1]))
        return Collection(values, offsets - offsets[0], list(map(str, range(start, stop))), source=self.location)
