"""Mine frequent patterns, and find them in other records."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, cast

from warpmill.api.arguments import Alphabet, DeviceChoice, PathLike, SequencesLike, check_keywords, run_in_memory
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs
from warpmill.formats.readers.graph_objects import collect_graph_input
from warpmill.formats.readers.in_memory import is_data_frame
from warpmill.jobs.request import InputSource
from warpmill.methods.patterns.options import REVERSE_COMPLEMENT_COLUMN

if TYPE_CHECKING:
    import networkx
    import pandas
    from rdkit.Chem import Mol
    from scipy.sparse import csr_array


@check_keywords
def mine_patterns(
    graph: "Graphs | networkx.Graph | Iterable[networkx.Graph] | Mol | Iterable[Mol] | SequencesLike",
    min_support: int | str,
    *,
    support: Literal["auto", "mni", "graphs", "count"] = "auto",
    directed: Literal["auto"] | bool = "auto",
    edge_labels: bool | None = None,
    max_edges: int | None = None,
    max_vertices: int | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    max_gap: int = 0,
    both_strands: bool = False,
    alphabet: Alphabet = "auto",
    keep: Literal["all", "closed", "maximal"] = "all",
    occurrences: bool = False,
    label_names: PathLike | None = None,
    max_patterns: int = 1_000_000,
    time_limit: float | None = None,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> "pandas.DataFrame":
    """Find every frequent subgraph of graphs, or every frequent motif of sequences.

    Parameters
    ----------
    graph : Graphs, Collection, networkx.Graph, or list of graphs, RDKit molecules or str
        The input graphs or sequences. NetworkX graphs have their labels in the attribute ``label``.
    min_support : int or str
        Minimum support. For a collection, it may be a percentage such as "10%".
    support : {"auto", "mni", "graphs", "count"}, default "auto"
        The support measure. "auto" is "mni" for one graph, and "graphs" for a collection.
    directed : "auto" or bool, default "auto"
        Whether edges have a direction. "auto" follows the input, and False ignores directions.
    edge_labels : bool, optional
        Distinguish edges by label. By default, this is done only in a collection.
    max_edges, max_vertices : int, optional
        Maximum size of a subgraph.
    min_length, max_length : int, optional
        Bounds on the length of a motif, including its wildcards.
    max_gap : int, default 0
        The longest run of wildcards, written ``.``, between two letters of a motif.
    both_strands : bool, default False
        Count a DNA motif and its reverse complement as one pattern.
    alphabet : {"auto", "dna", "protein"}, default "auto"
        The alphabet of sequences.
    keep : {"all", "closed", "maximal"}, default "all"
        The patterns to return.
    occurrences : bool, default False
        Add a column with the records that contain each pattern or, in one graph, with sample embeddings.
    label_names : str or os.PathLike, optional
        A table that renames labels.
    max_patterns : int, default 1_000_000
        Maximum pattern count. The search stops when it is exceeded.
    time_limit : float, optional
        Timeout of the search, in seconds.
    device : {"auto", "cpu", "gpu"}, default "auto"
        Device type. "auto" uses a GPU unless the job is too small to gain from one.
    workers : int, optional
        Maximum number of CPU cores or GPUs.

    Returns
    -------
    pandas.DataFrame
        One row per pattern, with the columns of the table file.

    Raises
    ------
    PartialResult
        At `max_patterns` or `time_limit`. Its ``table`` has the completed levels.
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> mine_patterns(["GATTACA", "TTACC"], 2, keep="maximal").pattern.tolist()
    ['TTAC']
    >>> mine_patterns(["MGHVDHGKT", "AGPSGSGKS"], 2, max_gap=4, min_length=7).pattern.tolist()
    ['G....GK']
    """
    arguments = dict(locals())
    inputs = {"graph": InputSource(value=collect_graph_input(graph, "graph", directed))}
    return cast("pandas.DataFrame", run_in_memory("patterns", arguments, inputs))


@check_keywords
def match_patterns(
    patterns: "pandas.DataFrame | PathLike | Iterable[str]",
    graphs: "Graphs | networkx.Graph | Iterable[networkx.Graph] | Mol | Iterable[Mol] | SequencesLike",
    *,
    directed: Literal["auto"] | bool = "auto",
    edge_labels: bool | None = None,
    alphabet: Alphabet = "auto",
    both_strands: bool | None = None,
    label_names: PathLike | None = None,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> "csr_array":
    """Find which graphs or sequences contain each pattern.

    Parameters
    ----------
    patterns : pandas.DataFrame, str, os.PathLike or list of str
        Any rows of a table of `mine_patterns`, the path of such a table, or the values of its column ``pattern``.
    graphs : Graphs, Collection, networkx.Graph, or list of graphs, RDKit molecules or str
        The graphs or sequences to search, which need not be those that were mined.
    directed : "auto" or bool, default "auto"
        Whether edges have a direction. "auto" follows the input. It must agree with the patterns.
    edge_labels : bool, optional
        Distinguish edges by label. By default, this is done if a pattern has an edge label.
    alphabet : {"auto", "dna", "protein"}, default "auto"
        The alphabet of sequences.
    both_strands : bool, optional
        Also find the reverse complement of each DNA motif. By default, this is done if `patterns` is a table with
        the column ``reverse_complement``.
    label_names : str or os.PathLike, optional
        A table that renames the labels of `graphs`, as in `mine_patterns`.
    device : {"auto", "cpu", "gpu"}, default "auto"
        Device type. "auto" uses a GPU unless the job is too small to gain from one.
    workers : int, optional
        Maximum number of CPU cores or GPUs.

    Returns
    -------
    scipy.sparse.csr_array
        An int32 matrix of (graph or sequence, pattern), which is 1 where the record contains the pattern.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> import networkx
    >>> table = mine_patterns([networkx.path_graph(3), networkx.cycle_graph(3)], 1)
    >>> match_patterns(table, [networkx.path_graph(2), networkx.complete_graph(4)]).toarray().tolist()
    [[1, 0, 0], [1, 1, 1]]
    """
    if both_strands is None and is_data_frame(patterns):
        both_strands = REVERSE_COMPLEMENT_COLUMN in patterns.columns
    arguments = dict(locals())
    inputs = {
        "patterns": _collect_patterns(patterns),
        "graphs": InputSource(value=collect_graph_input(graphs, "graphs", directed)),
    }
    return cast("csr_array", run_in_memory("match", arguments, inputs))


def _collect_patterns(patterns: object) -> InputSource:
    """Return the input for `patterns`, the argument of `match_patterns`."""
    if isinstance(patterns, str | os.PathLike):
        return InputSource(os.path.expanduser(patterns))  # noqa: PTH111 (InputSource requires a string)
    values = patterns.get("pattern") if is_data_frame(patterns) else patterns
    texts = list(values) if isinstance(values, Iterable) else None
    if texts is None or not all(isinstance(text, str) for text in texts):
        raise WarpmillError(
            "patterns must be a table with a column pattern of strings, its path, or a list of strings "
            f"(got {type(patterns).__name__})"
        )
    return InputSource(value=texts)
