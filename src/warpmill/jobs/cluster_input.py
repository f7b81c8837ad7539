"""The `clusters` input of the jobs that read a table of clusters."""

import logging
from collections.abc import Mapping

from warpmill.jobs.base import PROVENANCE_ATTRIBUTE
from warpmill.jobs.request import InputSource
from warpmill.storage.manifest import get_manifest_location, read_manifest

log = logging.getLogger(__name__)


def read_matrix_provenance(clusters: InputSource) -> dict:
    """Return the method, options and inputs of the source matrix of `clusters`, or {} if not recorded."""
    if clusters.location is None:
        attributes = getattr(clusters.value, "attrs", None)
        provenance = attributes.get(PROVENANCE_ATTRIBUTE, {}) if isinstance(attributes, Mapping) else {}
        return provenance.get("matrix", {})
    manifest = read_manifest(get_manifest_location(clusters.location))
    matrix = manifest.provenance.get("matrix") if manifest else None
    if not isinstance(matrix, dict):
        log.info("%s has no manifest, so the options of its matrix are unknown", clusters.location)
        return {}
    return matrix
