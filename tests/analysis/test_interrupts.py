"""Ctrl-C during the compiled loops of clustering, tree construction and segmentation."""

import subprocess
import sys

import pytest

# The script runs in a subprocess, because the failure can be a segmentation fault.
SCRIPT = """
import os, signal, threading, time
import numpy as np
from warpmill.analysis.medoids import cluster_by_medoids
from warpmill.analysis.neighbor_joining import join_neighbors
from warpmill.analysis.stepwise_linkage import compute_stepwise_linkage
from warpmill.datasets.events import compute_event_means

def generate_matrix(record_count):
    matrix = np.random.default_rng(0).random((record_count, record_count))
    matrix += matrix.T
    np.fill_diagonal(matrix, 0)
    return matrix

def generate_vector(record_count):
    return np.random.default_rng(0).random(record_count * (record_count - 1) // 2)

def run_operation(values, record_count):
    {operation}

signal.signal(signal.SIGINT, signal.default_int_handler)
run_operation({generator}(10), 10)
values = {generator}({record_count})
signal_time = time.monotonic() + 0.3
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    while True:
        run_operation(values, {record_count})
except KeyboardInterrupt:
    print(time.monotonic() - signal_time)
"""
MAX_LATENCY_SECONDS = 1.5


@pytest.mark.parametrize(
    ("operation", "generator", "record_count"),
    [
        ("join_neighbors(values)", "generate_matrix", 5000),
        ("cluster_by_medoids(values, record_count // 2)", "generate_matrix", 5000),
        ("compute_stepwise_linkage(values, record_count, 'average')", "generate_vector", 10000),
        ("compute_stepwise_linkage(values, record_count, 'single')", "generate_vector", 10000),
        ("compute_event_means(values, 5)", "generate_vector", 3000),
    ],
)
def test_sigint_raises_keyboard_interrupt_within_latency_limit(operation, generator, record_count):
    script = SCRIPT.format(operation=operation, generator=generator, record_count=record_count)
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    assert float(process.stdout) < MAX_LATENCY_SECONDS
