"""Find the results in a directory, and match each derived result with its matrix by the digests in the manifests."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from warpmill.core.errors import wrap_read_errors
from warpmill.report.results import (
    AlignmentResult,
    MatrixResult,
    PatternResult,
    Result,
    SearchResult,
    SummaryResult,
    SweepResult,
)
from warpmill.storage.locations import STORE_URL_FILENAME
from warpmill.storage.manifest import Manifest, compute_content_digest, get_manifest_location, read_manifest
from warpmill.storage.sources import read_root_metadata, read_store_type

log = logging.getLogger(__name__)

_MAX_DEPTH = 2  # Directory levels to scan: one for an analysis, and one for its sweep combinations.
_SKIPPED_DIRECTORIES = ("datasets", "logs")
_DEFAULT_STEMS = ("matrix", "patterns", "matches", "subsequences", "alignments", "summary", "clusters", "split")
_PATTERN_HEADERS = (b"pattern\tvertices\t", b"pattern\tlength\t")
# Tables without a manifest, such as a user's own, are recognised by these names.
_DERIVED_FILENAMES = {
    "clusters.tsv": "clusters",
    "accuracy.tsv": "accuracy",
    "consensus.tsv": "consensus",
    "consensus.ts": "consensus",
}


class Entry(NamedTuple):
    """The result that is listed as `path`, and stored at `location`."""

    path: Path
    location: str
    manifest: Manifest | None

    def get_output(self, role: str) -> Path | None:
        """Return the file that the job of this entry wrote for `role`, if it still exists."""
        record = self.manifest.outputs.get(role) if self.manifest else None
        return Path(record.location) if record and Path(record.location).is_file() else None


def read_entry(path: Path, location: str | None = None) -> Entry:
    return Entry(path, location or str(path), read_manifest(get_manifest_location(str(path))))


def scan_directory(directory: Path, depth: int = _MAX_DEPTH) -> Iterator[Entry]:
    """Yield the files and matrix stores in `directory` and its subdirectories."""
    if read_store_type(directory):
        siblings = scan_directory(directory.absolute().parent, 0)
        yield from (entry for entry in siblings if entry.path.is_file() or entry.path.samefile(directory))
        return
    subdirectories = []
    for path in sorted(directory.glob("[!.]*")):
        if path.name == STORE_URL_FILENAME:
            yield read_entry(path.with_name("matrix.zarr"), path.read_text("utf-8").rstrip("\n"))
        elif path.name == "consensus.ts" and not Path(get_manifest_location(str(path))).exists():
            yield read_entry(path.with_suffix(".tsv"), str(path))  # The workflow names its manifest after the .tsv.
        elif path.is_file() or read_store_type(path):
            yield read_entry(path)
        elif depth and path.is_dir() and path.name not in _SKIPPED_DIRECTORIES:
            subdirectories.append(path)
    for subdirectory in subdirectories:
        yield from scan_directory(subdirectory, depth - 1)


def describe_results(root: Path, entries: Sequence[Entry]) -> Iterator[Result]:
    """Yield a result for each reportable item of `entries`, named by its path relative to `root`."""
    stores = [entry for entry in entries if read_store_type(entry.location) == "matrix"]
    dependents: dict[str, list[Entry]] = {}
    directories: dict[Path, list[Entry]] = {}
    for entry in entries:
        directories.setdefault(entry.path.parent, []).append(entry)
        for record in entry.manifest.inputs.values() if entry.manifest else ():
            dependents.setdefault(record.digest, []).append(entry)
    store_paths = {entry.path for entry in stores}
    for entry in entries:
        siblings = directories[entry.path.parent]
        name = _get_result_name(root, entry.path)
        if entry.path in store_paths:
            is_only_store = sum(sibling.path in store_paths for sibling in siblings) == 1
            result = MatrixResult(name, entry.location, **_find_files_without_manifest(entry, siblings, is_only_store))
            yield _add_derived_results(result, entry, dependents)
        elif entry.get_output("patterns") or _has_pattern_header(entry):
            yield PatternResult(name, entry.path, _read_provenance(entry))
        elif entry.manifest and entry.get_output("subsequences"):
            yield SearchResult(name, entry.path, _read_provenance(entry), entry.manifest.preview)
        elif entry.manifest and _is_summarized_result(entry):
            yield SummaryResult(name, entry.manifest.summary, entry.manifest.provenance)
        elif entry.get_output("alignments") or (entry.manifest is None and entry.path.name == "alignments.sam"):
            provenance = _read_provenance(entry)
            if "mapped" in provenance:
                yield AlignmentResult(name, provenance["reads"], provenance["mapped"], provenance)
        elif entry.path.name == "summary.tsv":
            yield SweepResult(name, entry.path)


def _get_result_name(root: Path, path: Path) -> str:
    """Return the section name of `path`: its directory relative to `root`, plus its stem unless that is a default."""
    directory = path.parent.absolute()
    name = directory.resolve().name
    if directory != root.absolute() and directory.is_relative_to(root.absolute()):
        name = directory.relative_to(root.absolute()).as_posix()
    return name if path.stem in _DEFAULT_STEMS else f"{name}/{path.stem}"


def _add_derived_results(result: MatrixResult, store: Entry, dependents: dict[str, list[Entry]]) -> MatrixResult:
    """Return `result` with the results whose manifests name the content of `store`, or its clusters, as an input."""

    def find_dependent(digest: str, role: str) -> Entry | None:
        candidates = [entry for entry in dependents.get(digest, ()) if entry.get_output(role)]
        # Two analyses may have equal matrices, so a result in another directory must list the store's path.
        return next((entry for entry in candidates if _is_associated_with_store(entry, store)), None)

    digest = compute_content_digest(store.location)
    result = replace(result, accuracy=store.get_output("accuracy") or result.accuracy)
    predictions = find_dependent(digest, "predictions")
    if predictions and _read_provenance(predictions)["predicts"] == "label":
        result = replace(result, predictions=predictions.get_output("predictions"))
    elif predictions:
        result = replace(result, assignments=predictions.get_output("predictions"))
    clusters = find_dependent(digest, "clusters")
    consensus = find_dependent(digest, "consensus")
    if clusters and (clusters_path := clusters.get_output("clusters")):
        result = replace(result, clusters=clusters_path, cluster_provenance=_read_provenance(clusters))
        consensus = consensus or find_dependent(compute_content_digest(str(clusters_path)), "consensus")
    elif not consensus:
        attributes = (read_root_metadata(store.location) or {})["attributes"]
        consensus = find_dependent(attributes["inputs"]["query"]["sha256"], "consensus")
        if consensus and consensus.manifest and "clusters" in consensus.manifest.inputs:
            consensus = None
    if not (consensus and consensus.manifest):
        return result
    return replace(
        result,
        consensus=consensus.get_output("consensus"),
        coverage=consensus.get_output("coverage"),
        consensus_preview=consensus.manifest.preview,
    )


def _is_summarized_result(entry: Entry) -> bool:
    """Return whether `entry` is a split, a matrix of matches, or clusters that were computed without a matrix."""
    tables = filter(None, map(entry.get_output, ("split", "matches", "clusters")))
    has_table = any(table.name == entry.path.name for table in tables)
    return has_table and "inputs" in _read_provenance(entry)  # Clusters of a matrix record only its provenance.


def _is_associated_with_store(entry: Entry, store: Entry) -> bool:
    """Return whether `entry` is in the directory of `store`, or its manifest lists `store` as an input."""
    input_locations = [record.location for record in entry.manifest.inputs.values()] if entry.manifest else []
    return entry.path.parent == store.path.parent or str(store.path.resolve()) in input_locations


def _find_files_without_manifest(store: Entry, siblings: Sequence[Entry], is_only_store: bool) -> dict:
    """Return the derived tables in `siblings` that have no manifest and are not older than `store`, by role.

    If `is_only_store` is false, their source is ambiguous, so log a warning and return no files.
    """
    root_path = store.path / "zarr.json"
    if not root_path.exists():
        root_path = store.path.with_name(STORE_URL_FILENAME)
    files = {}
    for sibling in siblings:
        path = Path(sibling.location)
        role = _DERIVED_FILENAMES.get(path.name)
        has_manifest = sibling.manifest is not None or (role == "accuracy" and store.get_output(role) is not None)
        if role and not has_manifest and path.stat().st_mtime >= root_path.stat().st_mtime:
            files[role] = path
    if files and not is_only_store:
        log.warning("%s: %s omitted; use a separate directory for each matrix", store.path, " and ".join(sorted(files)))
        return {}
    return files


def _has_pattern_header(entry: Entry) -> bool:
    if entry.manifest or entry.path.suffix != ".tsv" or not entry.path.is_file():
        return False
    with entry.path.open("rb") as file:
        return file.read(max(map(len, _PATTERN_HEADERS))).startswith(_PATTERN_HEADERS)


def _read_provenance(entry: Entry) -> dict:
    if entry.manifest:
        return {**entry.manifest.provenance, **entry.manifest.summary}
    path = entry.path.with_name("provenance.json")
    with wrap_read_errors(path):
        return json.loads(path.read_bytes()) if path.is_file() else {}
