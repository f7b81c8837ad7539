"""The checkpoints of mined levels."""

import math

import numpy as np
import pytest

from warpmill.jobs.pattern_levels import LevelCheckpoints
from warpmill.storage.workspace import Workspace


@pytest.mark.parametrize(("interval", "checkpoint_count"), [(0, 6), (math.inf, 2)])
def test_levels_are_written_by_interval_and_read_back(tmp_path, interval, checkpoint_count):
    levels = [{"parents": np.arange(size * size).reshape(size, size), "domains": np.arange(size)} for size in range(5)]
    with Workspace(str(tmp_path / "out.tsv")).acquire_lock() as workspace:
        checkpoints = LevelCheckpoints(workspace, "key", interval)
        for level in levels:
            checkpoints.add_level(level)
        checkpoints.write_pending_levels()
        assert len(workspace.list_checkpoints()) == checkpoint_count
        stored_levels = LevelCheckpoints(workspace, "key").read_levels()
    expected = [{"parents": level["parents"]} for level in levels[:-1]] + levels[-1:]
    np.testing.assert_equal(stored_levels, expected)
