"""Fault injection into real processes. WARPMILL_KILLS sets the kill count (1000 for a stress test)."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import warpmill
from tests.support.devices import has_gpu
from tests.support.files import flip_bit
from tests.support.processes import build_tmpfs_command, wait_for_exit, wait_until
from warpmill import dtw_matrix
from warpmill.datasets.loading import load_dataset
from warpmill.pairwise.progress import count_completed_tiles
from warpmill.storage.workspace import Workspace

KILL_COUNT = int(os.environ.get("WARPMILL_KILLS", 6))
TILE_COUNT = 55
CONCURRENT_TASK_COUNT = 2
INSTRUMENTED_CLI = [sys.executable, str(Path(__file__).parents[1] / "support" / "instrumented_cli.py")]
DTW_COMMAND = [*INSTRUMENTED_CLI, "dtw", "series.npy", "--device", "cpu", "--workers", "2", "-o"]

pytestmark = pytest.mark.usefixtures("run_cli")


def start_process(command, **variables):
    return subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True, process_group=0)


def start_dtw(*flags, **variables):
    return start_process([*DTW_COMMAND, "out.zarr", *flags], **variables)


def wait_for_status(process, expected_status=0):
    output = process.communicate()[1]
    assert process.returncode == expected_status, output
    assert not expected_status or "Traceback" not in output
    return output


def list_started_tiles():
    """Return the process id and the tile of each line that the instrumented command has logged."""
    log = Path("started.txt")
    return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def count_checkpointed_tiles(store="out.zarr"):
    return count_completed_tiles(Workspace(store))[0]


def assert_store_equals(expected):
    result = warpmill.open("out.zarr")
    np.testing.assert_array_equal(result.matrix, expected)
    assert result["query"].values.tolist() == list(map(str, range(len(expected))))


def start_and_wait_for_random_point(generator, window):
    """Start a run with `window`, and return its process at a random time between locking and publishing."""
    previous_directories = set(Path().glob(".out.zarr.work/run-*"))
    tile_index = generator.randrange(len(list_started_tiles()) - 5, TILE_COUNT + 25)
    process = start_dtw("--window", str(window))

    def has_acquired_lock():
        return set(Path().glob(".out.zarr.work/run-*")) - previous_directories

    def has_reached_tile():
        return len(list_started_tiles()) >= tile_index or count_checkpointed_tiles() == TILE_COUNT

    wait_until(lambda: process.poll() is not None or has_acquired_lock())
    wait_until(lambda: process.poll() is not None or has_reached_tile())
    time.sleep(generator.uniform(0, 0.01 if tile_index < TILE_COUNT else 0.12))
    return process


def test_random_kills_preserve_the_store_and_recompute_only_tiles_in_progress(run_cli, series):
    """Kill KILL_COUNT runs at random times. Each round replaces the store of the previous round."""
    generator = random.Random(0)
    kill_count = 0
    previous_matrix = None
    for round_index in range(KILL_COUNT):
        expected = dtw_matrix(series, window=round_index % 2)
        previous_kill_count = kill_count
        Path("started.txt").write_text("")
        while True:
            process = start_and_wait_for_random_point(generator, round_index % 2)
            if kill_count < KILL_COUNT:
                process.kill()
            if process.wait() != -signal.SIGKILL:
                break
            process.communicate()
            kill_count += 1
            store = next(filter(Path.exists, (Path("out.zarr"), Path(".out.zarr.work/previous"))), None)
            if store or previous_matrix is not None:
                run_cli(f"verify {store}")
                actual = warpmill.open(store).matrix
                assert np.array_equal(actual, previous_matrix) or np.array_equal(actual, expected)
        wait_for_status(process)
        assert_store_equals(expected)
        previous_matrix = expected
        max_repeated_tiles = CONCURRENT_TASK_COUNT * (kill_count - previous_kill_count)
        assert TILE_COUNT <= len(list_started_tiles()) <= TILE_COUNT + max_repeated_tiles
        assert not Path(".out.zarr.work").exists()
        if kill_count == KILL_COUNT:
            break
    assert kill_count == KILL_COUNT


def test_killed_worker_is_replaced(series):
    process = start_dtw(CLUSTER="1")
    wait_until(lambda: len(list_started_tiles()) >= 9)
    os.kill(int(list_started_tiles()[-1][0]), signal.SIGKILL)
    wait_for_status(process)
    assert_store_equals(dtw_matrix(series))


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 130)])
def test_workers_exit_with_the_parent_process(series, signal_number, status):
    process = start_dtw(CLUSTER="1")
    wait_until(lambda: count_checkpointed_tiles() >= 5)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal_number)
    assert process.wait() == status
    wait_for_exit(workers)
    assert signal_number == signal.SIGKILL or "the same command resumes" in wait_for_status(process, status)
    completed_count = count_checkpointed_tiles()
    assert f"of which {completed_count} are already done" in wait_for_status(start_dtw())
    assert_store_equals(dtw_matrix(series))


def test_signal_terminates_a_process_blocked_in_a_native_call():
    script = """
import ctypes, signal, sys
from warpmill.cli.signals import handle_interrupts
with handle_interrupts(force_exit=True):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # Another thread receives it, as it may in any run.
    print("ready", file=sys.stderr, flush=True)
    ctypes.CDLL(None).pause()
"""
    process = start_process([sys.executable, "-c", script])
    assert process.stderr.readline() == "ready\n"
    wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in wait_for_status(process, 130)


def test_interrupted_workflow_terminates_all_processes_and_resumes():
    config = {
        "compute": {"device": "cpu"},
        "datasets": {"a": {"generate": "walk", "count": 1500, "length": 448}},
        "analyses": {"x": {"kind": "dtw", "query": "a"}},
    }
    Path("config.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "warpmill", "run", "config.json"]
    store = "results/x/matrix.zarr"
    signal_cases = [
        (os.kill, signal.SIGKILL, -signal.SIGKILL),
        (os.killpg, signal.SIGINT, 130),  # A terminal sends Ctrl-C to the whole process group.
        (os.kill, signal.SIGTERM, 130),
    ]
    completed_count = 0
    for send_signal, signal_number, status in signal_cases:
        process = start_process([*command, "--cores", "1"])
        wait_until(lambda minimum=completed_count: count_checkpointed_tiles(store) > minimum)
        descendants = psutil.Process(process.pid).children(recursive=True)
        send_signal(process.pid, signal_number)
        assert "a step failed" not in wait_for_status(process, status)
        wait_for_exit(descendants)
        completed_count, tile_count = count_completed_tiles(Workspace(store))
        assert completed_count < tile_count
    wait_for_status(start_process(command))
    assert f"{completed_count} are already done" in Path("results/logs/merge/x.log").read_text()
    walks = list(load_dataset(config["datasets"]["a"]).records)
    np.testing.assert_array_equal(warpmill.open(store).matrix[::300], dtw_matrix(walks[::300], walks))


def test_resumed_run_recomputes_corrupt_checkpoints_and_changed_records(series):
    process = start_dtw()
    wait_until(lambda: count_checkpointed_tiles() >= 30)
    process.kill()
    process.communicate()
    truncated_path, corrupted_path, deleted_path, *_ = sorted(Path(".out.zarr.work/pieces").glob("?" * 32))
    truncated_path.write_bytes(truncated_path.read_bytes()[:-9])
    flip_bit(corrupted_path)
    deleted_path.unlink()
    series[5, 0] += 1
    np.save("series.npy", series)
    assert "already done" in wait_for_status(start_dtw())
    assert_store_equals(dtw_matrix(series))


def test_second_run_on_one_output_is_rejected(series):
    first_process = start_dtw()
    wait_until(lambda: count_checkpointed_tiles() >= 2)
    first_process.send_signal(signal.SIGSTOP)
    try:
        assert "another run is writing this" in wait_for_status(start_dtw("--znorm"), 1)
    finally:
        first_process.send_signal(signal.SIGCONT)
    wait_for_status(first_process)
    assert_store_equals(dtw_matrix(series))


def test_full_disk_preserves_the_completed_tiles(series, tmp_path):
    Path("disk").mkdir()
    script = '! FILL=disk/filler "$@" && rm disk/filler && "$@" && cp -r disk/out.zarr .'
    command = [*build_tmpfs_command(tmp_path / "disk", "2m"), "sh", "-c", script, "sh", *DTW_COMMAND, "disk/out.zarr"]
    output = wait_for_status(start_process(command))
    assert output.count("error:") == output.count("No space left on device") == 1
    assert "Traceback" not in output
    assert "already done" in output
    assert_store_equals(dtw_matrix(series))


@pytest.mark.skipif(not has_gpu(), reason="no GPU")
def test_gpu_memory_limit_reports_an_error_or_matches_the_cpu_result():
    values = np.random.default_rng(0).normal(size=(3000, 200)).astype(np.float32)
    np.save("many.npy", values)
    command = [sys.executable, "-m", "warpmill", "dtw", "many.npy", "-o", "out.zarr", "--device", "gpu"]
    output = wait_for_status(start_process(command, CUPY_GPU_MEMORY_LIMIT="10000"), 1)
    assert "out of GPU memory" in output
    wait_for_status(start_process(command, CUPY_GPU_MEMORY_LIMIT="200000000"))
    assert_store_equals(dtw_matrix(values, device="cpu"))
