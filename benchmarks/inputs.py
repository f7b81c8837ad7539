"""Generate benchmark inputs from fixed seeds, and read the public data files."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import numpy as np

import warpmill
from warpmill.core.collection import Collection, create_sequence_collection, create_series_collection
from warpmill.core.graphs import Graphs
from warpmill.datasets.loading import load_dataset

DNA = "ACGT"
PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
GENE_FILENAME = "ten_16s.100.fa.gz"
PROTEIN_FILENAME = "PF00009.1000.fa"
GENOME_FILENAME = "zika.fasta"

SCALE_FACTORS = (1, 10)  # The scale factors of the small and the large input.
MATRIX_RECORD_COUNTS = (1500, 4743)  # The second matrix has ten times as many values as the first.
_MAX_RAGGED_RECORD_COUNT = 100_000


def generate_series(lengths: Iterable[int], seed: int = 0, *, channel_count: int = 1) -> Collection:
    """Return a float32 series of standard normal samples for each of `lengths`."""
    rng = np.random.default_rng(seed)
    return create_series_collection([rng.standard_normal((length, channel_count), np.float32) for length in lengths])


def generate_sequences(lengths: Iterable[int], seed: int = 0, *, alphabet: str = DNA) -> Collection:
    """Return a sequence of uniformly distributed symbols of `alphabet` for each of `lengths`."""
    rng = np.random.default_rng(seed)
    symbols = np.frombuffer(alphabet.encode(), np.uint8)
    return create_sequence_collection([rng.choice(symbols, length).tobytes() for length in lengths])


def generate_collection(description: Mapping[str, object]) -> Collection:
    """Return the series or sequences of `description`, which has the keys of a generated dataset in a config."""
    return cast(Collection, load_dataset(description).records)


def generate_graph(vertex_count: int, edges_per_vertex: int) -> Graphs:
    """Generate a graph with `vertex_count` vertices and `edges_per_vertex` edges per vertex."""
    return cast(Graphs, load_dataset({"generate": "graph", "count": vertex_count, "length": edges_per_vertex}).records)


def draw_log_uniform_lengths(min_length: int, max_length: int, record_count: int, seed: int) -> np.ndarray:
    """Draw `record_count` log-uniform lengths between `min_length` and `max_length`, using `seed`."""
    log_lengths = np.random.default_rng(seed).uniform(np.log(min_length), np.log(max_length), record_count)
    return np.exp(log_lengths).astype(int)


def draw_ragged_lengths(min_length: int, max_length: int, cell_count: float) -> np.ndarray:
    """Draw log-uniform lengths from `min_length` to `max_length` whose pairs total about `cell_count` DP cells."""
    lengths = draw_log_uniform_lengths(min_length, max_length, _MAX_RAGGED_RECORD_COUNT, seed=1)
    total_length = (2 * cell_count) ** 0.5
    return lengths[: np.searchsorted(lengths.cumsum(), total_length) + 1]


def count_cells(query: Collection, reference: Collection | None = None) -> float:
    """Count the DP cells of `query` against `reference`, or of the unordered pairs of `query` if it is None."""
    lengths = query.lengths.astype(float)
    if reference is None:
        return float(lengths.sum() ** 2 - lengths @ lengths) / 2
    return float(lengths.sum() * reference.lengths.sum())


def find_data_file(data_directory: Path | None, *path_parts: str) -> Path | None:
    """Return the absolute path of `path_parts` in `data_directory`, or None if it does not exist."""
    if data_directory is None:
        return None
    path = data_directory.joinpath(*path_parts).resolve()
    return path if path.exists() else None


def read_public_sequences(data_directory: Path | None, *filenames: str) -> dict[str, Collection]:
    """Return the records of those of `filenames` that exist in `data_directory`, by filename."""
    paths = {filename: find_data_file(data_directory, "sequences", filename) for filename in filenames}
    return {filename: cast(Collection, warpmill.read(path)) for filename, path in paths.items() if path}


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Yield the path of an empty directory, and delete it afterwards."""
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)
