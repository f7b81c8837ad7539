"""Stage and publish the outputs of a job."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

from warpmill.core.collection import Collection
from warpmill.jobs.registry import get_multichannel_location
from warpmill.jobs.request import JobRequest
from warpmill.storage.backends import write_bytes
from warpmill.storage.locations import resolve_location
from warpmill.storage.manifest import delete_manifest, get_manifest_location
from warpmill.storage.workspace import Workspace

log = logging.getLogger(__name__)


class OutputPublisher:
    """Publishes each output atomically. `published_locations` maps each role to its location."""

    def __init__(self, request: JobRequest, workspace: Workspace) -> None:
        self._request = request
        self._workspace = workspace
        self.published_locations: dict[str, str] = {}

    def is_requested(self, role: str) -> bool:
        return role in self._request.outputs

    def get_record_location(self, role: str, records: Collection) -> str:
        """Return the location of the output `role`. A workflow step uses `.ts` for multichannel `records`."""
        location = self._request.outputs[role]
        is_multichannel = records.kind == "series" and records.values.shape[1] > 1
        return get_multichannel_location(location) if is_multichannel and self._request.is_workflow_step else location

    @contextmanager
    def stage_file(self, role: str, location: str | None = None) -> Iterator[Path]:
        """Yield a temporary path, and then publish the file as the output `role`, at `location` if specified."""
        location = location or self._request.outputs[role]
        is_main_output = resolve_location(location) == self._workspace.target
        with nullcontext(self._workspace) if is_main_output else Workspace(location).acquire_lock() as workspace:
            workspace.check_target(None)
            path = workspace.create_temporary_path(Path(location).name)
            yield path
            self._delete_manifests(location)
            workspace.publish_output(path)
        self._record_output(role, location)

    def publish_store(self, role: str, staged_path: Path, links: Mapping[str, str] | None = None) -> None:
        """Publish the store `staged_path` as the main output `role`. `links` maps its chunk names to checkpoints."""
        location = self._request.outputs[role]
        self._delete_manifests(location)
        self._workspace.publish_output(staged_path, links)
        self._record_output(role, location)

    def write_marker(self, role: str, content: str = "") -> None:
        """Write `content` to the local or S3 location of the output `role`, without staging."""
        self.published_locations[role] = self._request.outputs[role]
        write_bytes(self.published_locations[role], content.encode())

    def _delete_manifests(self, location: str) -> None:
        """Delete the manifests of the request and of `location`, so that neither describes a replaced output."""
        for manifest in filter(None, (self._request.manifest, get_manifest_location(location))):
            delete_manifest(manifest)

    def _record_output(self, role: str, location: str) -> None:
        self.published_locations[role] = location
        log.info("wrote %s", location)
