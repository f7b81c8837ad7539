import os
import subprocess
import sys

import pytest

MODULE = """
from constants import INCREMENT
from warpmill.core.jit import compile_cached

@compile_cached()
def increment_value(value):
    return value + INCREMENT

print(increment_value(1))
"""


@pytest.fixture
def run_script(tmp_path):
    (tmp_path / "script.py").write_text(MODULE)
    (tmp_path / "constants.py").write_text("INCREMENT = 1")
    environment = {**os.environ, "HOME": "/dev/null", "XDG_CACHE_HOME": "/dev/null", "NUMBA_CACHE_DIR": ""}
    return lambda: subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment, text=True)


def test_function_runs_without_a_writable_cache_directory(run_script, tmp_path):
    (tmp_path / "__pycache__").touch()  # A file blocks the directory even for root.
    assert run_script() == "2\n"


def test_truncated_cache_entries_are_compiled_again(run_script, tmp_path):
    run_script()
    for pattern in ("*.nbc", "*.nbi"):
        (path,) = (tmp_path / "__pycache__").glob(pattern)
        content = path.read_bytes()
        path.write_bytes(content[:-1])
        assert run_script() == "2\n"
        assert path.read_bytes().endswith(b".")


def test_change_to_a_sibling_module_invalidates_the_cache(run_script, tmp_path):
    run_script()
    (tmp_path / "constants.py").write_text("INCREMENT = 10")
    assert run_script() == "11\n"
