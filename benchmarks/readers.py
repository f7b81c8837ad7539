"""Time `warpmill.read` on each file format at two sizes, and a peer library for that format at the smaller size."""

import gzip
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import zarr

import warpmill
from benchmarks.inputs import (
    SCALE_FACTORS,
    create_temporary_directory,
    find_data_file,
    generate_graph,
    generate_sequences,
    generate_series,
)
from benchmarks.options import Options
from benchmarks.reporting import Row, format_measurements
from benchmarks.timing import measure_seconds
from warpmill.core.graphs import Graphs
from warpmill.formats.writers.records import write_records

LARGE_TABLE_COLUMNS = ("Input", "MB", "pandas, seconds", "ours")
_LARGE_TABLE_SCALE = 5
_SIGNAL_FILE_COUNT = 20
_RNA_FILE_STEM = "FAN41461_pass_496845aa_0"


class _PeerReader(NamedTuple):
    name: str
    read_file: Callable[[Path], object]


class _ReaderCase(NamedTuple):
    """A benchmark case for one file format. `write_input` takes a path and a scale factor."""

    title: str
    extension: str
    write_input: Callable[[Path, int], None]
    peer: _PeerReader | None = None
    read_options: Options | None = None


def measure_readers(data_directory: Path | None) -> Iterator[Row]:
    """Time `warpmill.read` and a peer library for each format, and yield the rows of the `readers` group."""
    for case in _list_reader_cases():
        with create_temporary_directory() as directory:
            paths = [directory / f"input{scale}{case.extension}" for scale in SCALE_FACTORS]
            for path, scale in zip(paths, SCALE_FACTORS, strict=True):
                case.write_input(path, scale)
            read_options = case.read_options or {}
            durations = [measure_seconds(partial(warpmill.read, path, **read_options)) for path in paths]
            peer_name = ""
            peer_seconds = None
            if case.peer:
                peer_name = case.peer.name
                peer_seconds = measure_seconds(partial(case.peer.read_file, paths[0]))
        yield case.title, peer_name, *format_measurements(peer_seconds, *durations)


def measure_large_tables(data_directory: Path | None) -> Iterator[Row]:
    """Time `warpmill.read` and pandas on CSV files of 20 MB or more, and yield the rows of the `tables` group."""
    cases: list[tuple[str, Callable[[Path, int], None], Options]] = [
        ("Tall, one series per row", _write_narrow_csv, {}),
        ("Tall, with dates and one series per column", _write_dated_csv, {"series_in": "columns"}),
        ("Wide, padded", _write_padded_csv, {}),
        ("Long", _write_long_csv, {"id_column": "id", "value_column": "value"}),
    ]
    for title, write_input, read_options in cases:
        with create_temporary_directory() as directory:
            path = directory / "input.csv"
            write_input(path, _LARGE_TABLE_SCALE)
            date_columns = ["date"] if write_input is _write_dated_csv else False
            peer_seconds = measure_seconds(partial(pd.read_csv, path, parse_dates=date_columns))
            seconds = measure_seconds(partial(warpmill.read, path, **read_options))
            yield title, *format_measurements(path.stat().st_size / 1e6, peer_seconds, seconds)


def measure_signal_readers(data_directory: Path | None) -> Iterator[Row]:
    """Time reading 20 and 200 copies of each nanopore file in `data_directory`, and yield the `signals` rows."""
    peer_by_filename = {
        "b1.pod5": _PeerReader("pod5", _read_with_pod5),
        f"{_RNA_FILE_STEM}.blow5": _PeerReader("pyslow5", _read_with_pyslow5),
        f"{_RNA_FILE_STEM}.fast5": _PeerReader("h5py", _read_with_h5py),
    }
    for filename, peer in peer_by_filename.items():
        source_path = find_data_file(data_directory, "nanopore", filename)
        if source_path is None:
            continue
        with create_temporary_directory() as parent_directory:
            directories = [parent_directory / f"input{scale}" for scale in SCALE_FACTORS]
            for directory, scale in zip(directories, SCALE_FACTORS, strict=True):
                _write_copies(source_path, directory, _SIGNAL_FILE_COUNT * scale)
            peer_seconds = measure_seconds(partial(_read_directory, peer, directories[0]))
            durations = [measure_seconds(partial(warpmill.read, directory), 1) for directory in directories]
        title = f"{Path(filename).suffix[1:].upper()}, {_SIGNAL_FILE_COUNT} files"
        yield title, peer.name, *format_measurements(peer_seconds, *durations)


def _list_reader_cases() -> list[_ReaderCase]:
    import networkx
    from scipy.io.arff import loadarff

    csv_peer = _PeerReader("pandas", pd.read_csv)
    decimal_comma_peer = _PeerReader("pandas", partial(pd.read_csv, sep=";", decimal=","))
    biopython_peer = _PeerReader("Biopython", _read_with_biopython)
    long_table_options = {"id_column": "id", "value_column": "value"}
    return [
        _ReaderCase("CSV, 2,000 x 200", ".csv", _write_csv, csv_peer),
        _ReaderCase("CSV, 100,000 x 5", ".csv", _write_narrow_csv, csv_peer),
        _ReaderCase("CSV, decimal commas", ".csv", _write_decimal_comma_csv, decimal_comma_peer),
        _ReaderCase("CSV, long", ".csv", _write_long_csv, csv_peer, long_table_options),
        _ReaderCase(".ts", ".ts", _write_series),
        _ReaderCase("ARFF", ".arff", _write_arff, _PeerReader("SciPy", loadarff)),
        _ReaderCase(".npy", ".npy", _write_series, _PeerReader("NumPy", np.load)),
        _ReaderCase("Parquet", ".parquet", _write_parquet, _PeerReader("pandas", pd.read_parquet)),
        _ReaderCase("Zarr", ".zarr", _write_zarr, _PeerReader("zarr", zarr.load)),
        _ReaderCase("FASTA, 50,000 x 150", ".fa", _write_sequences, biopython_peer),
        _ReaderCase("FASTQ, gzip", ".fq.gz", _write_sequences, biopython_peer),
        _ReaderCase(".lg, 50,000 edges", ".lg", _write_lg),
        _ReaderCase("Edge list", ".edges", _write_edge_list, _PeerReader("NetworkX", networkx.read_edgelist)),
        _ReaderCase("GraphML", ".graphml", _write_graphml, _PeerReader("NetworkX", networkx.read_graphml)),
        _ReaderCase("TU", "", _write_tu_directory),
    ]


def _generate_table(scale: int, row_count: int = 2000, column_count: int = 200) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(size=(row_count * scale, column_count))
    return pd.DataFrame(values.round(6)).add_prefix("t")


def _generate_graph(scale: int) -> Graphs:
    return generate_graph(10_000 * scale, edges_per_vertex=5)


def _write_csv(path: Path, scale: int) -> None:
    _generate_table(scale).to_csv(path, index=False)


def _write_narrow_csv(path: Path, scale: int) -> None:
    _generate_table(scale, row_count=100_000, column_count=5).to_csv(path, index=False)


def _write_dated_csv(path: Path, scale: int) -> None:
    table = _generate_table(scale, row_count=80_000, column_count=4)
    table.set_axis(pd.date_range("2000-01-01", periods=len(table), freq="min", name="date")).to_csv(path)


def _write_padded_csv(path: Path, scale: int) -> None:
    table = _generate_table(scale, row_count=3500)
    lengths = np.random.default_rng(0).integers(50, table.shape[1], (len(table), 1), endpoint=True)
    table.where(np.arange(table.shape[1]) < lengths).to_csv(path, index=False)


def _write_decimal_comma_csv(path: Path, scale: int) -> None:
    _generate_table(scale).to_csv(path, sep=";", decimal=",")


def _write_long_csv(path: Path, scale: int) -> None:
    table = _generate_table(scale)
    samples = table.set_axis(range(table.shape[1]), axis=1).stack()
    samples.rename_axis(["id", "time"]).rename("value").to_csv(path)


def _write_arff(path: Path, scale: int) -> None:
    table = _generate_table(scale)
    attributes = "".join(f"@attribute {name} numeric\n" for name in table)
    path.write_text(f"@relation x\n{attributes}@data\n{table.to_csv(header=False, index=False)}")


def _write_parquet(path: Path, scale: int) -> None:
    _generate_table(scale).to_parquet(path)


def _write_zarr(path: Path, scale: int) -> None:
    zarr.save(path, _generate_table(scale).to_numpy())


def _write_series(path: Path, scale: int) -> None:
    write_records([generate_series([200] * 2000 * scale)], path)


def _write_sequences(path: Path, scale: int) -> None:
    write_records([generate_sequences([150] * 50_000 * scale)], path)


def _write_lg(path: Path, scale: int) -> None:
    write_records(_generate_graph(scale), path)


def _write_edge_list(path: Path, scale: int) -> None:
    np.savetxt(path, _generate_graph(scale).edges, "%d")


def _write_graphml(path: Path, scale: int) -> None:
    import networkx

    graph = _generate_graph(scale)
    networkx_graph = networkx.Graph(graph.edges.tolist())
    networkx.set_node_attributes(networkx_graph, dict(enumerate(graph.vertex_labels.to_strings())), "label")
    networkx.write_graphml(networkx_graph, path)


def _write_tu_directory(directory: Path, scale: int) -> None:
    """Write a graph of size `scale` to `directory` in the TU format: 1-based vertices, edges in both directions."""
    graph = _generate_graph(scale)
    directory.mkdir()
    np.savetxt(directory / "x_A.txt", np.vstack([graph.edges, graph.edges[:, ::-1]]) + 1, "%d", ", ")
    np.savetxt(directory / "x_graph_indicator.txt", np.ones(len(graph.vertex_ids)), "%d")


def _write_copies(source_path: Path, directory: Path, copy_count: int) -> None:
    directory.mkdir()
    for index in range(copy_count):
        shutil.copyfile(source_path, directory / f"{index}{source_path.name}")


def _read_directory(peer: _PeerReader, directory: Path) -> list[object]:
    return [peer.read_file(path) for path in directory.iterdir()]


def _read_with_biopython(path: Path) -> list[object]:
    from Bio import SeqIO

    file_format = "fastq" if ".fq" in path.suffixes else "fasta"
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return list(SeqIO.parse(file, file_format))


def _read_with_pod5(path: Path) -> list[np.ndarray]:
    import pod5

    with pod5.Reader(path) as file:
        return [read.signal_pa for read in file.reads()]


def _read_with_pyslow5(path: Path) -> list[np.ndarray]:
    import pyslow5

    with closing(pyslow5.Open(str(path), "r")) as file:
        return [read["signal"] for read in file.seq_reads(pA=True)]


def _read_with_h5py(path: Path) -> dict[bytes, np.ndarray]:
    """Return the signals of the FAST5 file at `path` in picoamperes, keyed by read id."""
    import h5py
    import vbz_h5py_plugin  # noqa: F401  The import registers the compression filter of FAST5.

    signals = {}
    with h5py.File(path) as file:
        for read_name in file:
            raw_group = file[read_name]["Raw"]
            calibration = file[read_name]["channel_id"].attrs
            gain = calibration["range"] / calibration["digitisation"]
            signals[raw_group.attrs["read_id"]] = (raw_group["Signal"][:] + calibration["offset"]) * gain
    return signals
