"""Sequence alignment."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from warpmill.api.arguments import (
    Alphabet,
    DeviceChoice,
    PathLike,
    SequenceLike,
    SequencesLike,
    check_keywords,
    parse_device_options,
    select_options,
)
from warpmill.api.matrices import MatrixOrDataset, compute_matrix
from warpmill.core.collection import create_sequence_collection
from warpmill.formats.readers.in_memory import collect_sequences
from warpmill.methods.nw.options import NwOptions

if TYPE_CHECKING:
    import pandas

    from warpmill.methods.nw.alignment import Alignment

log = logging.getLogger(__name__)

type NwMeasure = Literal["distance", "identity", "mismatches", "score", "edits"]
type NwMode = Literal["auto", "global", "overlap", "local"]


@check_keywords
def nw_matrix(
    query: SequencesLike,
    reference: SequencesLike | None = None,
    *,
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
    neighbors: int | None = None,
    threshold: float | None = None,
    min_identity: float | None = None,
    min_coverage: float | None = None,
    details: bool = False,
    query_labels: Iterable[object] | None = None,
    reference_labels: Iterable[object] | None = None,
    labelled: bool = False,
    output: PathLike | None = None,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> "MatrixOrDataset | pandas.DataFrame":
    """Compute the Needleman-Wunsch distance, identity, score or edit count of every pair of sequences.

    Parameters
    ----------
    query : Collection or list of str
        The result of `read`, or a list of strings or of Biopython's records.
    reference : Collection or list of str, optional
        A second collection. Without it, `query` is compared with itself.
    measure : {"distance", "identity", "mismatches", "score", "edits"}, default "distance"
        The value of a pair. "distance" is one minus the identity, and "mismatches" is a count of SNPs.
    mode : {"auto", "global", "overlap", "local"}, default "auto"
        "overlap" has free end gaps. "auto" is "global" for protein, "score" and "edits", and otherwise "overlap".
    alphabet : {"auto", "dna", "protein"}, default "auto"
        The alphabet of all sequences.
    match, mismatch : int, optional
        Scores of equal and of different symbols. The defaults for DNA are 2 and -1.
    matrix : str or os.PathLike, optional
        Name or NCBI-format file of a substitution matrix. The default for protein is "BLOSUM62".
    gap_open, gap_extend : int, optional
        A gap of length k costs ``gap_open + (k - 1) * gap_extend``. The defaults are 2 and 2 for DNA, and 11 and 1
        for protein.
    both_strands : bool or "auto", default "auto"
        Also align the reverse complement, and use the better alignment. "auto" does so if DNA records have opposite
        orientations.
    min_overlap : float, default 0.5
        An identity counts at least this fraction of the shorter sequence as compared.
    neighbors : int, optional
        Return only this number of nearest references for each query.
    threshold : float, optional
        Return only the pairs with at most this distance or edit count, or at least this identity or score.
    min_identity : float, optional
        Return only the pairs with at least this identity, whether `measure` is "distance" or "identity".
    min_coverage : float, optional
        Ignore a pair unless its alignment covers this fraction of both sequences. A missing neighbour has index -1.
    details : bool, default False
        Return the table of `find_hits`. With `labelled` or `output`, add its columns to the dataset as ``hit_*``.
    query_labels, reference_labels : array_like, optional
        A class label for each record, in place of the labels of a Collection.
    labelled : bool, default False
        Return a dataset with the ids and labels as coordinates, which `accuracy`, `cluster` and `tree` accept.
    output : str or os.PathLike, optional
        Write a matrix store to this ".zarr" path or S3 URL, and return it as `open` does. An interrupted call resumes.
    device : {"auto", "cpu", "gpu"}, default "auto"
        Device type. "auto" uses a GPU unless the job is too small to gain from one.
    workers : int, optional
        Maximum number of CPU cores or GPUs.

    Returns
    -------
    numpy.ndarray or NeighborArrays or PairArrays or xarray.Dataset
        An array of shape (query_count, reference_count). With `neighbors`, the named tuple ``(index, value)``, and
        with a threshold, ``(query, reference, value)``. With `labelled` or `output`, a dataset like that of `open`.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> nw_matrix(["GATTACA"], ["GATTACA", "GACTACA", "gauu"], measure="score").tolist()
    [[14, 11, 2]]
    """
    arguments = dict(locals())
    inputs = {"query": collect_sequences(query, "query")}
    if reference is not None:
        inputs["reference"] = collect_sequences(reference, "reference")
    return compute_matrix("nw", arguments, inputs)


@check_keywords
def nw_alignment(
    a: SequenceLike,
    b: SequenceLike,
    *,
    measure: NwMeasure = "score",
    mode: NwMode = "auto",
    alphabet: Alphabet = "auto",
    match: int | None = None,
    mismatch: int | None = None,
    matrix: PathLike | None = None,
    gap_open: int | None = None,
    gap_extend: int | None = None,
    both_strands: Literal["auto"] | bool = "auto",
    min_overlap: float = 0.5,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> "Alignment":
    """Compute one optimal alignment of two sequences, on the CPU.

    Parameters
    ----------
    a, b : str
        The sequences.
    measure, mode, alphabet, match, mismatch, matrix, gap_open, gap_extend, both_strands, min_overlap
        As in `nw_matrix`, except that `measure` is "score" by default, so that `mode` is "global".
    device, workers
        Accepted so that the options of `nw_matrix` can be forwarded.

    Returns
    -------
    Alignment
        The score, the CIGAR string and the aligned ranges.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> alignment = nw_alignment("GGGGTTTT", "GGGGCACTTTT", gap_open=10, gap_extend=1)
    >>> alignment.score, alignment.cigar
    (4, '4M3D4M')
    """
    arguments = dict(locals())
    from warpmill.methods.nw.alignment import align_pair

    options = NwOptions.parse_values(select_options(NwOptions, arguments))
    if parse_device_options(arguments).device == "gpu":
        log.warning("device is gpu, but nw_alignment runs on the CPU")
    return align_pair(create_sequence_collection([a, b], ["a", "b"], "nw_alignment"), options)
