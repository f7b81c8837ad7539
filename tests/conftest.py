import os
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests.support.devices import has_gpu
from warpmill.cli import main
from warpmill.execution.options import RunOptions

pytest_plugins = ["tests.support.s3"]

DATA_DIRECTORY = Path(os.environ.get("WARPMILL_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and not has_gpu():
        pytest.skip("no GPU")
    return request.param


@pytest.fixture
def data_directory():
    """Return the directory of the public data files."""
    if not DATA_DIRECTORY.is_dir():
        pytest.skip("the public data files are absent")
    return DATA_DIRECTORY


@pytest.fixture(params=["many", "long", "mixed"])
def driver(request):
    return request.param


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command in an empty directory, checks its exit status and returns its output.

    Its additional keyword arguments are fields of RunOptions, such as `tile_size`.
    """
    monkeypatch.chdir(tmp_path)

    def run_command(command, status=0, **run_options):
        actual_status = 0
        try:
            main(shlex.split(command), RunOptions(**run_options))
        except SystemExit as exit_request:
            actual_status = exit_request.code
        output = "".join(capsys.readouterr())
        assert actual_status == status, output
        return output

    return run_command


@pytest.fixture
def series(tmp_path):
    """Return 37 random series of 24 samples, which are also saved as series.npy."""
    values = np.random.default_rng(0).normal(size=(37, 24)).astype(np.float32)
    np.save(tmp_path / "series.npy", values)
    return values
