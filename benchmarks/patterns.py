"""Time `mine_patterns` and `match_patterns` on records that are already loaded."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pandas as pd

import warpmill
from benchmarks.inputs import GENE_FILENAME, find_data_file, read_public_sequences
from benchmarks.options import Options
from benchmarks.power_law_graph import generate_power_law_graph
from benchmarks.reporting import Row
from benchmarks.timing import measure_seconds
from warpmill.core.graphs import Records
from warpmill.core.options import DeviceName


def measure_mining(device: DeviceName, data_directory: Path | None) -> Iterator[Row]:
    """Time `mine_patterns` on `device` with the files in `data_directory`, and yield a row per case."""

    def measure_row(title: str, records: Records, options: Options, peer: str = "") -> Row:
        seconds, table = _measure_call(records, options, device)
        return f"{title} ({len(table):,} patterns)", f"{seconds:.3f} s", peer

    power_law_graph = generate_power_law_graph()
    options: Options = {"min_support": 3000, "max_vertices": 4}
    yield measure_row("MNI 3,000, up to 4 vertices", power_law_graph, options, "T-FSM 3.2 s on 16 cores (quoted)")
    options = {"min_support": 300, "max_edges": 2}
    yield measure_row("MNI 300, up to 2 edges", power_law_graph, options, "GraphMiner 0.86 s on a GPU (quoted)")

    molecules = _read_graphs(data_directory, "Compound_422")
    if molecules is not None:
        options = {"min_support": 42}
        yield measure_row("Compound_422, 42 graphs", molecules, options, "gBolt 0.76 s on one thread (quoted)")
        yield _measure_matching(molecules, options, device)

    for filename, genes in read_public_sequences(data_directory, GENE_FILENAME).items():
        yield measure_row(f"substrings in 10% of {filename}", genes, {"min_support": "10%"})

    if device == "gpu":
        yield _measure_subgraph_counting(power_law_graph, device)


def _measure_matching(graphs: Records, options: Options, device: DeviceName) -> Row:
    """Time `match_patterns` on `device` for the patterns that `options` yield in `graphs`, and check the supports."""
    table = warpmill.mine_patterns(graphs, device=device, **options)
    assert (warpmill.match_patterns(table, graphs, device=device).sum(axis=0) == table["support"]).all()
    seconds = measure_seconds(lambda: warpmill.match_patterns(table, graphs, device=device), 3)
    return f"match these {len(table):,} patterns in {len(graphs)} graphs", f"{seconds:.3f} s", ""


def _measure_subgraph_counting(graph: Records, device: DeviceName) -> Row:
    options = {"min_support": 1, "support": "count", "max_edges": 3}
    seconds, table = _measure_call(graph, options, device, repeat_count=1)
    subgraph_count = table["support"].sum()
    title = f"count, up to 3 edges ({subgraph_count:,} subgraphs)"
    return title, f"{seconds:.2f} s, {subgraph_count / seconds:.2g} per second"


@cache
def _read_graphs(data_directory: Path | None, filename: str) -> Records | None:
    """Return the graphs of `filename` in `data_directory`, or None if it does not exist. The result is cached."""
    path = find_data_file(data_directory, "graphs", filename)
    return warpmill.read(path) if path else None


def _measure_call(
    records: Records, options: Options, device: DeviceName, repeat_count: int = 3
) -> tuple[float, pd.DataFrame]:
    """Return the median seconds of `repeat_count` calls of `mine_patterns` on `records`, and the pattern table."""
    tables = []
    seconds = measure_seconds(
        lambda: tables.append(warpmill.mine_patterns(records, device=device, **options)), repeat_count
    )
    return seconds, tables[-1]
