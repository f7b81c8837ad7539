"""Time `warpmill export` to each format at two sizes, and a peer library for that format at the smaller size."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import warpmill
from benchmarks.inputs import MATRIX_RECORD_COUNTS, create_temporary_directory, generate_series
from benchmarks.reporting import Row, format_measurements
from benchmarks.timing import measure_seconds
from warpmill.cli import main
from warpmill.formats.writers.records import write_records

_SERIES_LENGTH = 8


def measure_exports(data_directory: Path | None) -> Iterator[Row]:
    """Time `warpmill export` and a peer library for each format, and yield the rows of the `exports` group."""
    peers = (
        (".npy", "NumPy", _export_npy),
        (".csv", "pandas", _export_csv),
        (".phy", "NumPy", _export_text),
        (".parquet", "pandas", _export_parquet),
    )
    with create_temporary_directory() as directory:
        store_paths = [_write_store(directory, record_count) for record_count in MATRIX_RECORD_COUNTS]
        for extension, peer_name, export_with_peer in peers:
            output_path = directory / f"matrix{extension}"
            durations = [measure_seconds(partial(_export_with_warpmill, path, output_path), 1) for path in store_paths]
            peer_seconds = measure_seconds(partial(export_with_peer, store_paths[0], output_path), 1)
            yield f"{extension}, 1,500 x 1,500", peer_name, *format_measurements(peer_seconds, *durations)


def _write_store(directory: Path, record_count: int) -> Path:
    """Write the DTW matrix of `record_count` series to `directory`, and return the path of its store."""
    series_path = directory / "series.npy"
    store_path = directory / f"{record_count}.zarr"
    write_records([generate_series([_SERIES_LENGTH] * record_count)], series_path)
    main(["dtw", str(series_path), "--quiet", "-o", str(store_path)])
    return store_path


def _export_with_warpmill(store_path: Path, output_path: Path) -> None:
    main(["export", str(store_path), "--quiet", "-o", str(output_path)])


def _read_matrix(store_path: Path) -> pd.DataFrame:
    return warpmill.open(store_path)["matrix"].to_pandas()


def _export_npy(store_path: Path, output_path: Path) -> None:
    np.save(output_path, _read_matrix(store_path))


def _export_csv(store_path: Path, output_path: Path) -> None:
    _read_matrix(store_path).to_csv(output_path)


def _export_text(store_path: Path, output_path: Path) -> None:
    np.savetxt(output_path, _read_matrix(store_path), "%.8g")


def _export_parquet(store_path: Path, output_path: Path) -> None:
    _read_matrix(store_path).stack().rename("value").reset_index().to_parquet(output_path)
