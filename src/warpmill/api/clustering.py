"""The clusters of a matrix or of sequences."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, cast

import numpy as np
import numpy.typing as npt

from warpmill.api.arguments import Alphabet, DeviceChoice, PathLike, SequencesLike, check_keywords, run_in_memory
from warpmill.api.inputs import create_input
from warpmill.api.sequences import NwMeasure, NwMode
from warpmill.core.collection import Collection, has_declared_attribute
from warpmill.core.errors import WarpmillError
from warpmill.formats.readers.in_memory import collect_sequences
from warpmill.jobs.request import InputSource

if TYPE_CHECKING:
    import pandas


@check_keywords
def cluster(
    source: PathLike | npt.ArrayLike | SequencesLike | None = None,
    *,
    clusters: int | str | Iterable[int] | None = None,
    threshold: float | None = None,
    min_identity: float | None = None,
    method: Literal["auto", "greedy", "hierarchical", "kmedoids"] = "auto",
    linkage: Literal["auto", "complete", "average", "single", "ward"] = "auto",
    dereplicate: bool = False,
    records: SequencesLike | PathLike | None = None,
    measure: NwMeasure = "distance",
    mode: NwMode = "auto",
    alphabet: Alphabet = "auto",
    match: int | None = None,
    mismatch: int | None = None,
    matrix: PathLike | npt.ArrayLike | None = None,
    gap_open: int | None = None,
    gap_extend: int | None = None,
    both_strands: Literal["auto"] | bool = "auto",
    min_overlap: float = 0.5,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> "pandas.DataFrame":
    """Cluster the records of `source`. Specify exactly one of `clusters`, `threshold` and `min_identity`.

    Parameters
    ----------
    source : str, os.PathLike, xarray.Dataset, array_like, Collection or list of str
        Path or S3 URL of a matrix store, a result of ``labelled=True``, or a symmetric array of distances. For
        greedy clusters without a matrix, the sequences or the path of their file.
    clusters : int, str or iterable of int, optional
        Number of clusters. Of several, such as ``range(2, 11)`` or "2-10", the one with the highest mean silhouette
        is selected.
    threshold : float, optional
        Limit in the units of the measure: a maximum distance or a minimum similarity.
    min_identity : float, optional
        Cluster sequences with at least this identity, whether the measure is a distance or an identity.
    method : {"auto", "greedy", "hierarchical", "kmedoids"}, default "auto"
        The algorithm. Without `linkage`, "auto" is "greedy" for `min_identity` or a `threshold` on sequences, and
        "kmedoids" for `clusters` of an array or a full matrix of series. Otherwise it is "hierarchical".
    linkage : {"auto", "complete", "average", "single", "ward"}, default "auto"
        "auto" is "complete", or "single" for a store of pairs within a threshold.
    dereplicate : bool, default False
        Merge equal sequences, and read abundances from ``;size=N`` in the ids. Abundant sequences come first.
    records : Collection, list of str, str or os.PathLike, optional
        The sequences of a matrix. Greedy clusters of an array require them to take the longest sequences first.
    matrix : str or os.PathLike, optional
        For sequences, the substitution matrix. If `source` is omitted, this is the source.
    measure, mode, alphabet, match, mismatch, gap_open, gap_extend, both_strands, min_overlap, device, workers
        For sequences, as in `nw_matrix`.

    Returns
    -------
    pandas.DataFrame
        The columns ``id``, ``cluster`` and ``is_medoid``. Greedy clusters also have ``size``, the total abundance
        of the cluster. ``attrs["scores"]`` has a dict for each number of clusters, with ``clusters`` and, where they
        are defined, ``silhouette`` and ``adjusted_rand_index``.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> cluster([[0, 1, 5], [1, 0, 6], [5, 6, 0]], threshold=1).cluster.tolist()
    [1, 1, 2]
    >>> cluster(["ACGTACGTAA", "GGGGCCCCGG", "ACGTACGTAT"], min_identity=0.9)["size"].tolist()
    [2, 1, 2]
    """
    arguments = dict(locals())
    if source is None:
        source = arguments.pop("matrix")
    if source is None:
        raise WarpmillError("specify source: a matrix or sequences")
    if isinstance(source, Iterator):
        source = list(source)
    if _is_sequence_collection(source):
        if records is not None:
            raise WarpmillError("records applies only to a matrix, and source contains sequences")
        inputs = {"records": create_sequence_input(source)}
    else:
        inputs = {"store": create_input(source)}
        if records is not None:
            inputs["records"] = create_sequence_input(records)
    return cast("pandas.DataFrame", run_in_memory("cluster", arguments, inputs))


@check_keywords
def count_by_sample(records: SequencesLike, clusters: "pandas.DataFrame") -> "pandas.DataFrame":
    """Count the `records` of each of `clusters` by sample.

    Parameters
    ----------
    records : Collection or list of str
        The result of `read`, or a list of strings or of Biopython's records. A record's sample is ``;sample=NAME``
        in its id, or else its label, or else its file.
    clusters : pandas.DataFrame
        The result of `cluster` for `records`. If it was dereplicated, ``;size=N`` in an id counts N times.

    Returns
    -------
    pandas.DataFrame
        A row for each cluster, and a column for each sample.

    Raises
    ------
    WarpmillError
        If `clusters` does not match `records`.

    Examples
    --------
    >>> reads = ["ACGTAC", "ACGTAC", "GGGGGG"]
    >>> count_by_sample(reads, cluster(reads, min_identity=0.97)).to_dict("list")
    {'sequences': [2, 1]}
    """
    import pandas

    from warpmill.analysis.abundances import count_samples, read_abundances, sum_by_group

    collection = collect_sequences(records, "sequences")
    if not isinstance(collection, Collection):
        raise WarpmillError("records must be sequences or series (got graphs)")
    if not isinstance(clusters, pandas.DataFrame) or "cluster" not in clusters:
        raise WarpmillError(f"clusters must be a table from warpmill.cluster (got {type(clusters).__name__})")
    if list(map(str, clusters.get("id", ()))) != collection.ids:
        raise WarpmillError("the column id of clusters does not match the ids of records, in order")
    numbers, cluster_indices = np.unique(clusters["cluster"].to_numpy(), return_inverse=True)
    is_weighted = "size" in clusters and (clusters["size"] != sum_by_group(None, cluster_indices)).any()
    samples, rows = count_samples(collection, cluster_indices, read_abundances(collection) if is_weighted else None)
    return pandas.DataFrame(np.array(list(rows)), pandas.Index(numbers, name="cluster"), samples)


def create_sequence_input(path_or_sequences: object) -> InputSource:
    """Return the input at the path `path_or_sequences`, or else the input with these sequences."""
    if isinstance(path_or_sequences, str | os.PathLike):
        return create_input(path_or_sequences)
    return InputSource(value=collect_sequences(path_or_sequences, "sequences"))


def _is_sequence_collection(source: object) -> bool:
    """Return whether `source` is a Collection, or a list or one-dimensional array of text or Biopython objects."""
    if isinstance(source, list | tuple) or getattr(source, "ndim", None) == 1:
        first_item = next(iter(cast(Iterable, source)), None)
        return any(has_declared_attribute(first_item, name) for name in ("upper", "seq"))
    return isinstance(source, Collection)
