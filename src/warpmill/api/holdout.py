"""Split sequences into a training set and a test set."""

from typing import TYPE_CHECKING, Literal, cast

from warpmill.api.arguments import Alphabet, DeviceChoice, PathLike, SequencesLike, check_keywords, run_in_memory
from warpmill.api.clustering import create_sequence_input
from warpmill.api.sequences import NwMeasure, NwMode

if TYPE_CHECKING:
    import pandas


@check_keywords
def split(
    records: SequencesLike | PathLike,
    *,
    min_identity: float | None = None,
    threshold: float | None = None,
    test_fraction: float = 0.2,
    seed: int = 0,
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
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> "pandas.DataFrame":
    """Split `records` so that no training sequence is within `min_identity` or `threshold` of a test sequence.

    Parameters
    ----------
    records : Collection, list of str, str or os.PathLike
        The sequences, as for `nw_matrix`, or the path of their file.
    min_identity : float, optional
        Keep each pair with at least this identity in one set.
    threshold : float, optional
        Keep each pair that is at least this close, in the units of `measure`, in one set.
    test_fraction : float, default 0.2
        Fraction of the records in the test set. If the connected components do not allow it, a warning is logged.
    seed : int, default 0
        Random seed of the selection of components.
    measure, mode, alphabet, match, mismatch, matrix, gap_open, gap_extend, both_strands, min_overlap, device, workers
        As in `nw_matrix`.

    Returns
    -------
    pandas.DataFrame
        The columns ``id``, ``component`` and ``split``, which is "train" or "test", in the order of `records`.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid, or if close pairs connect all records.

    Examples
    --------
    >>> split(["ACGTACGTAA", "ACGTACGTAT", "GGGGCCCCGG"], min_identity=0.8).split.tolist()
    ['train', 'train', 'test']
    """
    return cast("pandas.DataFrame", run_in_memory("split", locals(), {"records": create_sequence_input(records)}))
