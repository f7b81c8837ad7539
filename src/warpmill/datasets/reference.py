"""The reading options of a reference file, which default to those of the query."""

from collections.abc import Mapping
from pathlib import Path

from warpmill.core.errors import WarpmillError
from warpmill.formats.readers.dispatch import list_applicable_options
from warpmill.storage.manifest import compute_content_digest, read_manifest

_DERIVED_RECORD_ROLES = ("consensus", "representatives")
# Applying one of these a second time changes the records, and a table does not show whether it has been applied.
_PREPROCESSING_OPTIONS = ("segment", "trim_leader")


def resolve_reference_options(
    query: str, query_options: Mapping[str, object], reference: str, reference_options: Mapping[str, object]
) -> dict[str, object]:
    """Return `reference_options`, with those of `query_options` that the file `reference` inherits.

    A consensus or representatives that warpmill wrote are already preprocessed, and inherit nothing.
    """
    inherited_options = {key: value for key, value in query_options.items() if key not in reference_options}
    if not inherited_options or _is_derived_result(Path(reference)):
        return dict(reference_options)
    applicable_options = list_applicable_options(reference)
    if "labels" in query_options:
        # label_column then refers to a table of labels, so it applies exactly if the reference has one.
        has_labels = reference_options.get("labels", query_options["labels"])
        applicable_options = (
            applicable_options | {"label_column"} if has_labels else applicable_options - {"label_column"}
        )
    is_raw = "signal_units" in applicable_options or Path(reference).resolve() == Path(query).resolve()
    for key in _PREPROCESSING_OPTIONS:
        value = inherited_options.get(key)
        if value and not is_raw:
            flag = f"--reference-{key.replace('_', '-')}"
            raise WarpmillError(
                f"{reference}: {key} is set for the query, and this file's preprocessing state is unknown; "
                f"add {flag} {value} to preprocess it too, or {flag} none to read it unchanged"
            )
    inherited_options = {key: value for key, value in inherited_options.items() if key in applicable_options}
    return {**inherited_options, **reference_options}


def _is_derived_result(path: Path) -> bool:
    """Return whether a manifest in the directory of `path` lists its content as a consensus or representatives."""
    if not path.is_file():
        return False
    manifests = filter(None, (read_manifest(str(location)) for location in path.parent.glob(".*.done")))
    digests = {
        record.digest
        for manifest in manifests
        for role, record in manifest.outputs.items()
        if role in _DERIVED_RECORD_ROLES
    }
    return bool(digests) and compute_content_digest(str(path)) in digests
