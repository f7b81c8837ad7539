"""Resolve `window: learn` once for a matrix job, and share the result with its shards and later runs."""

import json
import logging
import time
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from pydantic import JsonValue

from warpmill.analysis.window_search import LearnedWindow, check_reference_labels, learn_window
from warpmill.core.arrays import compute_short_digest
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceOptions
from warpmill.execution.options import RunOptions
from warpmill.methods.base import Metric
from warpmill.pairwise.plan import compute_records_digest
from warpmill.storage.backends import open_backend
from warpmill.storage.backends.base import LockError
from warpmill.storage.locations import get_hidden_sibling
from warpmill.storage.sources import read_root_metadata
from warpmill.storage.workspace import Workspace

log = logging.getLogger(__name__)

_WINDOW_ATTRIBUTE = "learned_window"
_SEARCH_VERSION = 1  # Increment `_SEARCH_VERSION` whenever a change to the search can select another window.
_TYPICAL_MATRIX_COUNT = 4  # The work of a search, in full matrices of the reference with the widest window.
_LOCK_POLL_SECONDS = 1.0


class WindowResolver:
    """Resolves the window of `metric` on `reference`. `metric_id` is the name and the version of `metric`."""

    def __init__(self, metric: Metric, metric_id: tuple[str, int], reference: Collection) -> None:
        check_reference_labels(reference)
        self._metric = metric
        self._reference = reference
        fields = [_SEARCH_VERSION, metric_id, metric.get_key_fields(), compute_records_digest(reference)]
        self._key = compute_short_digest(json.dumps([*fields, reference.labels], sort_keys=True).encode())
        self.result: LearnedWindow | None = None

    def estimate_work(self) -> float:
        """Estimate the work that remains until `result` is set, in the units of `Metric.estimate_work`."""
        return 0.0 if self.result else _TYPICAL_MATRIX_COUNT * self._metric.estimate_work(self._reference.lengths)

    def load_window(self, workspace: Workspace, previous_store: str) -> LearnedWindow | None:
        """Set and return `result` if a checkpoint of `workspace`, or the store `previous_store`, records it."""
        if payload := workspace.read_checkpoint(self._key):
            self.result = LearnedWindow(*json.loads(bytes(payload)))
        elif workspace.is_persistent:
            attributes = (read_root_metadata(previous_store) or {}).get("attributes") or {}
            record = attributes.get(_WINDOW_ATTRIBUTE)
            if isinstance(record, Mapping) and record.get("key") == self._key:
                self.result = LearnedWindow(*(record[field] for field in LearnedWindow._fields))
        return self.result

    def resolve_window(self, workspace: Workspace, previous_store: str, run_options: RunOptions) -> LearnedWindow:
        """Return the window that `load_window` finds, or else learn it with `run_options` and write a checkpoint.

        Of concurrent shards, one learns the window while the others wait for its checkpoint.
        """
        if run_options.shard is None:
            return self._load_or_learn_window(workspace, previous_store, run_options)
        lock_directory = get_hidden_sibling(workspace.target, "window")
        while True:
            with suppress(LockError), open_backend(lock_directory).acquire_lock(lock_directory, shared=False):
                return self._load_or_learn_window(workspace, previous_store, run_options)
            time.sleep(_LOCK_POLL_SECONDS)
            if result := self.load_window(workspace, previous_store):
                return result

    def create_attributes(self) -> dict[str, JsonValue]:
        """Return the store attributes that record `result`, which must be set."""
        assert self.result
        return {_WINDOW_ATTRIBUTE: {**self.result._asdict(), "key": self._key}}

    def create_summary(self) -> dict[str, int | float]:
        """Return the manifest summary of `result`, which must be set."""
        assert self.result
        return {"window_percent": int(self.result.window.removesuffix("%")), "training_errors": self.result.errors}

    def _load_or_learn_window(
        self, workspace: Workspace, previous_store: str, run_options: RunOptions
    ) -> LearnedWindow:
        if result := self.load_window(workspace, previous_store):
            log.info("window: %s, as learned by a previous run or shard", result.window)
            return result
        self.result = learn_window(self._metric, self._reference, limit_device_options(run_options))
        workspace.write_checkpoint(self._key, [np.frombuffer(json.dumps(self.result).encode(), np.uint8)])
        return self.result


def limit_device_options(run_options: RunOptions) -> DeviceOptions:
    """Return the device options of `run_options`, with `workers` limited to its `core_limit`."""
    compute = run_options.compute
    worker_count = min(filter(None, (compute.workers, run_options.core_limit)), default=None)
    return DeviceOptions.model_construct(device=compute.device, workers=worker_count)
