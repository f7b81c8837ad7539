"""The checkpoints of a pattern search: one for each run of completed levels, and one for the domains of the last level.

A search can have thousands of short levels, so they are written together, by elapsed time.
"""

import io
import time

import numpy as np

from warpmill.methods.patterns.miner import Level
from warpmill.storage.workspace import Workspace

_CHECKPOINT_INTERVAL_SECONDS = 1.0
_SHAPES_SUFFIX = ".shapes"


class LevelCheckpoints:
    """The checkpoints of the levels, numbered from 1. `job_key` is a digest of their inputs and options.

    A run of levels is named by its first level, and the domains by their own level.
    """

    def __init__(self, workspace: Workspace, job_key: str, interval: float = _CHECKPOINT_INTERVAL_SECONDS) -> None:
        self._workspace = workspace
        self._job_key = job_key
        self._interval = interval
        self._written_level_count = 0
        self._pending_levels: list[Level] = []
        self._write_time = time.monotonic()

    def read_levels(self) -> list[Level]:
        """Return the consecutive valid levels, up to the last level that has a valid domains checkpoint."""
        levels: list[Level] = []
        run_ends = []
        while arrays := self._read_arrays(f"{len(levels) + 1}"):
            levels += _split_levels(arrays)
            run_ends.append(len(levels))
        for level_count in reversed(run_ends):
            if domains := self._read_arrays(f"{level_count}-domains"):
                levels[level_count - 1] |= domains
                self._written_level_count = level_count
                break
        return levels[: self._written_level_count]

    def add_level(self, level: Level) -> None:
        """Append `level`, and write the pending levels if `interval` seconds have elapsed since the last write."""
        if not self._workspace.is_persistent:
            return
        self._pending_levels.append(level)
        if time.monotonic() - self._write_time >= self._interval:
            self.write_pending_levels()

    def write_pending_levels(self) -> None:
        """Write the levels that were added since the last write."""
        levels = self._pending_levels
        if not levels:
            return
        self._pending_levels = []
        previous_count = self._written_level_count
        self._written_level_count += len(levels)
        self._write_arrays(f"{self._written_level_count}-domains", {"domains": levels[-1]["domains"]})
        self._write_arrays(f"{previous_count + 1}", _join_levels(levels))
        self._workspace.delete_checkpoint(f"{self._job_key}-{previous_count}-domains")
        self._write_time = time.monotonic()

    def _read_arrays(self, name: str) -> Level:
        content = self._workspace.read_checkpoint(f"{self._job_key}-{name}")
        return dict(np.load(io.BytesIO(content))) if content else {}

    def _write_arrays(self, name: str, arrays: Level) -> None:
        archive = io.BytesIO()
        np.savez(archive, allow_pickle=False, **arrays)
        self._workspace.write_checkpoint(f"{self._job_key}-{name}", [np.frombuffer(archive.getbuffer(), np.uint8)])


def _join_levels(levels: list[Level]) -> Level:
    """Return one flat array for each key of `levels` except `domains`, and one with the shape in each level."""
    arrays = {}
    for name in levels[-1].keys() - {"domains"}:
        arrays[name] = np.concatenate([level[name].ravel() for level in levels])
        arrays[name + _SHAPES_SUFFIX] = np.array([level[name].shape for level in levels])
    return arrays


def _split_levels(arrays: Level) -> list[Level]:
    """Return the levels that `_join_levels` joined into `arrays`."""
    parts_by_name = {}
    for name in (name for name in arrays if not name.endswith(_SHAPES_SUFFIX)):
        shapes = arrays[name + _SHAPES_SUFFIX]
        flat_parts = np.split(arrays[name], shapes.prod(axis=1).cumsum()[:-1])
        parts_by_name[name] = [part.reshape(shape) for part, shape in zip(flat_parts, shapes, strict=True)]
    return [dict(zip(parts_by_name, parts, strict=True)) for parts in zip(*parts_by_name.values(), strict=True)]
