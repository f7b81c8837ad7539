"""Compile the subgraph kernels in parallel on their first use.

Numba compiles one function at a time in a process. So child processes call the largest kernels on a tiny input, which
fills the disk cache. If a child fails, this process compiles its kernels when it needs them.
"""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress

import numpy as np

from warpmill.core.graphs import create_single_graph
from warpmill.core.jit import is_missing_from_cache
from warpmill.methods.patterns import candidates
from warpmill.methods.patterns.cpu import CpuSearch
from warpmill.methods.patterns.domains import compute_supports, create_domains
from warpmill.methods.patterns.extensions import collect_edge_types, compute_extension_bounds
from warpmill.methods.patterns.graph_index import RankedGraph, rank_graph
from warpmill.methods.patterns.level_index import build_level_index
from warpmill.methods.patterns.miner import DEFAULT_TUNING
from warpmill.methods.patterns.plans import plan_searches
from warpmill.methods.patterns.search_batch import GRAPHS, allocate_search_batch

_EXTENSION_ARGUMENT = "extension"  # Any other argument of a child is the measure of the search to compile.


def precompile_kernels(measure: int, thread_count: int) -> None:
    """Compile the kernels for `measure`, unless they are cached or `thread_count` allows no parallelism."""
    can_start_python = sys.executable and not getattr(sys, "frozen", False)
    if thread_count == 1 or not can_start_python or not is_missing_from_cache(candidates.extend_patterns):
        return
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with ExitStack() as stack, suppress(OSError):
        children = []
        for argument in [_EXTENSION_ARGUMENT, str(measure)][: thread_count - 1]:
            command = [sys.executable, "-P", "-m", __name__, argument]
            children.append(stack.enter_context(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)))
            stack.callback(children[-1].kill)
        _compile_planning()
        if len(children) == 1:
            _compile_search(measure)
        for child in children:
            child.wait()


def _create_single_edge_graph() -> RankedGraph:
    graph = create_single_graph(["0", "1"], np.array([[0, 1]], np.int32), "", directed=False)
    return rank_graph(graph, np.zeros(1, np.int32), min_support=1, hub_degree=DEFAULT_TUNING.hub_degree)


def _compile_planning() -> None:
    """Compile the kernels that prepare a batch of searches and evaluate its result."""
    graph = _create_single_edge_graph()
    edge_candidates = candidates.create_single_edge_candidates(graph)
    domains = create_domains(edge_candidates, None, graph, GRAPHS)
    create_domains(edge_candidates, domains, graph, GRAPHS)
    batch = plan_searches(edge_candidates, domains, graph, GRAPHS, min_support=1)
    compute_supports(batch, domains.words, graph, class_count=1)


def _compile_extension() -> None:
    """Compile the kernels that generate candidates."""
    graph = _create_single_edge_graph()
    codes = candidates.create_single_edge_candidates(graph).codes
    edge_types = collect_edge_types(codes, graph)
    extension_bounds = compute_extension_bounds(codes, edge_types)
    level_index = build_level_index(codes, graph.is_directed)
    candidates.generate_candidates(level_index, edge_types, extension_bounds, None, range(len(codes)))


def _compile_search(measure: int) -> None:
    """Compile the CPU search for `measure`, by running one work item that has no slots."""
    batch = allocate_search_batch(1, 1, np.zeros(1, np.uint32), measure, min_support=1, candidate_count=1)
    batch.headers[:] = 0
    batch.steps[:] = 0
    batch.work_offsets[1] = 1
    CpuSearch(_create_single_edge_graph(), class_count=1, thread_count=1).run_batch(batch)


if __name__ == "__main__":
    if sys.argv[1] == _EXTENSION_ARGUMENT:
        _compile_extension()
    else:
        _compile_search(int(sys.argv[1]))
