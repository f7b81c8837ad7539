"""Run, wait for and isolate subprocesses."""

import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest


def run_module(*arguments, status=0):
    """Run `python -m ARGUMENTS`, check its exit status, and return its output."""
    command = [sys.executable, "-m", *map(str, arguments)]
    process = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.returncode == status, process.stdout
    return process.stdout


def run_workflow(config, *snakemake_arguments):
    """Run the workflow on the dictionary `config`, and return the sorted log names of its jobs, except the report."""
    Path("my config.json").write_text(json.dumps(config))
    log_directory = Path(config.get("output", "results"), "logs")
    is_dry_run = "--dry-run" in snakemake_arguments
    if not is_dry_run:
        shutil.rmtree(log_directory, ignore_errors=True)
    output = run_module("warpmill", "run", "my config.json", "--cores", 2, *snakemake_arguments)
    if is_dry_run:
        return sorted(re.findall(r"log: (?:.*/)?logs/(.*/.*)\.log", output))
    return sorted(str(path.relative_to(log_directory).with_suffix("")) for path in log_directory.glob("*/**/*.log"))


def wait_until(condition, timeout_seconds=90):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_for_exit(processes):
    """Wait until each of the psutil `processes` has exited."""

    def has_exited(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    assert processes
    wait_until(lambda: all(map(has_exited, processes)), 30)


def build_tmpfs_command(directory, size="1m"):
    """Return a command prefix that mounts an empty tmpfs of `size` at `directory`, in a private mount namespace."""
    script = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(directory)]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("no mount namespaces")
    return prefix


def measure_peak_memory(command):
    """Return the peak resident bytes of `command`.

    An intermediate process starts it, since a child inherits the `ru_maxrss` of its parent.
    """
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(subprocess.check_output([sys.executable, "-c", script, *command]))
