"""Read input files, and open matrix stores."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from warpmill.api.arguments import PathLike, check_keywords, select_options
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Records
from warpmill.core.read_options import FormatName, ReadOptions
from warpmill.datasets.reading import read_frame, read_records
from warpmill.formats.readers.in_memory import is_data_frame

if TYPE_CHECKING:
    import pandas
    import xarray


@check_keywords
def read(
    path: "PathLike | pandas.DataFrame",
    *,
    format: FormatName = "auto",
    first_column: Literal["auto", "value", "label", "id"] = "auto",
    header: Literal["auto"] | bool = "auto",
    series_in: Literal["auto", "rows", "columns"] = "auto",
    columns: str | Sequence[str | int] | None = None,
    exclude_columns: str | Sequence[str | int] | None = None,
    channel_axis: int | None = None,
    id_column: str | None = None,
    value_column: str | None = None,
    order_by: str | None = None,
    day_first: bool | None = None,
    decimal: Literal["auto", "point", "comma"] = "auto",
    labels: PathLike | None = None,
    label_column: str | int | None = None,
    full_titles: bool = False,
    edge_list: bool = False,
    directed: Literal["auto"] | bool = "auto",
    label_attribute: str | None = None,
    skip_invalid: bool = False,
    graph_neighbors: int | None = None,
    graph_threshold: float | None = None,
    signal_units: Literal["pA", "raw"] = "pA",
    trim_leader: PathLike | None = None,
    segment: int | bool | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> Records:
    """Read series, sequences or graphs.

    Parameters
    ----------
    path : str, os.PathLike or pandas.DataFrame
        A file, a Zarr store, a TUDataset directory, a directory or glob of files, or a table of series.
    format : str, default "auto"
        The file format, such as "table" or "fasta". "auto" detects it from the extension and the content.
    first_column : {"auto", "value", "label", "id"}, default "auto"
        The role of the first column of a table.
    header : "auto" or bool, default "auto"
        Whether the first row of a table names its columns.
    series_in : {"auto", "rows", "columns"}, default "auto"
        Whether a series is a row or a column.
    columns, exclude_columns : str or list, optional
        The columns of a table to read, and to skip: names, numbers from 1, or inclusive ranges such as "2001..2020".
        In a string, commas separate them.
    channel_axis : int, optional
        In a 3-D array, -1 for (series, time, channels), or -2 for (series, channels, time).
    id_column, value_column, order_by : str, optional
        The columns of the series ids, of the samples of a long table (comma-separated for channels), and of the
        times to sort by.
    day_first : bool, optional
        Whether the day precedes the month in dates such as 01/02/2024. It is required only if the order depends on it.
    decimal : {"auto", "point", "comma"}, default "auto"
        The decimal mark of the numbers in a table.
    labels : str or os.PathLike, optional
        A table with the id and the label of each record.
    label_column : str or int, optional
        The column of labels, in the table `labels` if that is set, or else in the table of series.
    full_titles : bool, default False
        Use the whole FASTA or FASTQ title as the id, instead of its first word.
    edge_list : bool, default False
        Read a table as the edges of a graph.
    directed : "auto" or bool, default "auto"
        Whether the edges of a graph have a direction. "auto" follows the file.
    label_attribute : str, optional
        The GraphML attribute that contains the labels.
    skip_invalid : bool, default False
        Skip the molecules that RDKit rejects, with a warning for each.
    graph_neighbors : int, optional
        Read a full matrix store as the graph of this number of nearest neighbours.
    graph_threshold : float, optional
        Read a full matrix store as the graph of the pairs within this threshold.
    signal_units : {"pA", "raw"}, default "pA"
        The units of nanopore signals.
    trim_leader : str or os.PathLike, optional
        A file with one series, which is trimmed from the start of each series that has it.
    segment : int or bool, optional
        Reduce each series to the mean levels of events with this minimum length. True means 5.
    sample : int, optional
        Keep a random sample of this number of records.
    seed : int, default 0
        The random seed of the sample.

    Returns
    -------
    Collection or Graphs
        The records, with their ids and any labels.

    Raises
    ------
    WarpmillError
        If the input is invalid or ambiguous, or an option does not apply to its format.
    """
    options = select_options(ReadOptions, locals())
    if is_data_frame(path):
        return read_frame(path, ReadOptions.parse_values(options))
    if not isinstance(path, str | os.PathLike):
        raise WarpmillError(f"expected the path of a file, or a DataFrame (got {type(path).__name__})")
    source = os.path.expanduser(path)  # noqa: PTH111 (Path would collapse the slashes of a URL)
    return read_records(source, ReadOptions.parse_values(options, source))


def open(store: PathLike) -> "xarray.Dataset":
    """Open a matrix store as a lazy dataset, which validates each chunk that it loads.

    Parameters
    ----------
    store : str or os.PathLike
        Path or S3 URL of a matrix store.

    Returns
    -------
    xarray.Dataset
        The variable ``matrix``, or those of the neighbours or pairs, with the ids and labels as coordinates.

    Raises
    ------
    WarpmillError
        If `store` is not a matrix store, or a chunk is missing.
    """
    from warpmill.storage.matrix_store import MatrixStore

    return MatrixStore(store).open_dataset()
