"""The table of the hits of a sequence search."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, cast

from warpmill.api.arguments import Alphabet, DeviceChoice, PathLike, SequencesLike, check_keywords
from warpmill.api.sequences import NwMeasure, NwMode, nw_matrix
from warpmill.jobs.base import PROVENANCE_ATTRIBUTE

if TYPE_CHECKING:
    import pandas


@check_keywords
def find_hits(
    query: SequencesLike,
    reference: SequencesLike | None = None,
    *,
    neighbors: int | None = None,
    threshold: float | None = None,
    min_identity: float | None = None,
    min_coverage: float | None = None,
    measure: NwMeasure = "distance",
    mode: NwMode = "auto",
    alphabet: Alphabet = "auto",
    match: int | None = None,
    mismatch: int | None = None,
    matrix: PathLike | None = None,
    gap_open: int | None = None,
    gap_extend: int | None = None,
    both_strands: Literal["auto"] | bool = "auto",
    min_overlap: float = 0.5,
    query_labels: Iterable[object] | None = None,
    reference_labels: Iterable[object] | None = None,
    output: PathLike | None = None,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> "pandas.DataFrame":
    """Find the nearest references of each query, or the pairs within a threshold, and describe their alignments.

    Parameters
    ----------
    query : Collection or list of str
        The result of `read`, or a list of strings or of Biopython's records.
    reference : Collection or list of str, optional
        A second collection. Without it, `query` is compared with itself.
    neighbors, threshold, min_identity
        The pairs to report, as in `nw_matrix`. Without any of them, `neighbors` is 1.
    min_coverage : float, optional
        Ignore a pair unless its alignment covers this fraction of both sequences. `neighbors` ranks the other pairs.
    measure, mode, alphabet, match, mismatch, matrix, gap_open, gap_extend, both_strands, min_overlap
        As in `nw_matrix`.
    query_labels, reference_labels : array_like, optional
        A class label for each record, in place of the labels of a Collection.
    output : str or os.PathLike, optional
        Also write a matrix store to this ".zarr" path or S3 URL. An interrupted call resumes.
    device, workers
        As in `nw_matrix`.

    Returns
    -------
    pandas.DataFrame
        One row per hit, with the ids, identity, strand, ranges, counts, coverages, CIGAR string and any labels. Ranges
        start at 0, are half-open, and refer to the forward strands.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> hits = find_hits(["GATTACAGG"], ["CCGATCACAGGTT", "TTTTTTTT"])
    >>> hits[["reference_start", "reference_end", "mismatches", "cigar"]].values.tolist()
    [[2, 11, 1, '9M']]
    """
    arguments = dict(locals())
    if neighbors is None and threshold is None and min_identity is None:
        arguments["neighbors"] = 1
    result = nw_matrix(**arguments, details=True)
    if output is None:
        return cast("pandas.DataFrame", result)
    from warpmill.formats.writers.hits import iter_named_hits, join_hit_batches
    from warpmill.storage.matrix_store import MatrixStore

    store = MatrixStore(output)
    table = join_hit_batches(iter_named_hits(store))
    table.attrs[PROVENANCE_ATTRIBUTE] = store.attributes
    return table
