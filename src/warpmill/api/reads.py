"""Read alignment."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, cast

from warpmill.api.arguments import (
    DeviceChoice,
    PathLike,
    SequencesLike,
    check_keywords,
    run_in_memory,
    run_with_outputs,
    select_options,
)
from warpmill.formats.readers.in_memory import collect_sequences
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.methods.align.options import AlignOptions
from warpmill.storage.locations import parse_location

if TYPE_CHECKING:
    import pandas


@check_keywords
def align_reads(
    reads: SequencesLike,
    regions: SequencesLike,
    *,
    mates: SequencesLike | None = None,
    interleaved: bool = False,
    max_insert_size: int = 1000,
    match: int = 1,
    mismatch: int = -4,
    gap_open: int = 7,
    gap_extend: int = 1,
    max_left_clip: float = 1.0,
    max_right_clip: float = 1.0,
    max_total_clip: float = 1.0,
    min_score_fraction: float = 0.3,
    max_evalue: float | None = 0.01,
    candidates: "PathLike | pandas.DataFrame | Iterable[Sequence[object]] | None" = None,
    min_seed_length: int | None = None,
    max_hours: float = 24,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> "pandas.DataFrame":
    """Find the optimal soft-clipped alignment of each read, on either strand of any region.

    Parameters
    ----------
    reads, regions : Collection or list of str
        DNA sequences, as for `nw_matrix`.
    mates : Collection or list of str, optional
        The mate of each read, in the same order. Their ids must be equal, or end in ``/1`` and ``/2``.
    interleaved : bool, default False
        Whether each odd-numbered read is followed by its mate in `reads`.
    max_insert_size : int, default 1000
        Maximum number of bases that the mates of a proper pair span together.
    match, mismatch : int, default 1 and -4
        Scores of equal bases, and of different or ambiguous bases.
    gap_open, gap_extend : int, default 7 and 1
        A gap of length k costs ``gap_open + (k - 1) * gap_extend``.
    max_left_clip, max_right_clip, max_total_clip : float, default 1.0
        Maximum fraction of a read that is clipped at its start, at its end, and at both together.
    min_score_fraction : float, default 0.3
        Minimum score of a mapped read, as a fraction of a perfect score.
    max_evalue : float or None, default 0.01
        Maximum E-value of a mapped read in the space that was searched.
    candidates : path, pandas.DataFrame or list of tuple, optional
        The only windows to search, as rows of read, region, start, end and optionally strand, in read order.
    min_seed_length : int, optional
        Search each read only near its exact matches of this many bases. This can miss a weak alignment, and a read
        without such a match has no score. By default every result equals that of the full search.
    max_hours : float, default 24
        Maximum estimated run time. A longer job is rejected.
    device : {"auto", "cpu", "gpu"}, default "auto"
        Device type. "auto" uses a GPU unless the job is too small to gain from one.
    workers : int, optional
        Maximum number of CPU cores or GPUs.

    Returns
    -------
    pandas.DataFrame
        One row per read, with the columns of the ``.tsv`` output. The row of a read precedes that of its mate.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> align_reads(["TTGATTACAGG"], ["CCCGATTACAGGCC"])[["start", "score", "cigar"]].values.tolist()
    [[3, 9, '2S9M']]
    """
    arguments = dict(locals())
    inputs = {role: InputSource(value=collect_sequences(arguments[role], role)) for role in _list_roles(mates)}
    if candidates is not None and not isinstance(candidates, str | os.PathLike):
        inputs["candidates"] = InputSource(value=arguments.pop("candidates"))
    return cast("pandas.DataFrame", run_in_memory("align", arguments, inputs))


@check_keywords
def align_files(
    reads: PathLike,
    regions: PathLike,
    output: PathLike,
    *,
    mates: PathLike | None = None,
    read_group: str | None = None,
    sort: bool = False,
    interleaved: bool = False,
    max_insert_size: int = 1000,
    match: int = 1,
    mismatch: int = -4,
    gap_open: int = 7,
    gap_extend: int = 1,
    max_left_clip: float = 1.0,
    max_right_clip: float = 1.0,
    max_total_clip: float = 1.0,
    min_score_fraction: float = 0.3,
    max_evalue: float | None = 0.01,
    candidates: PathLike | None = None,
    min_seed_length: int | None = None,
    max_hours: float = 24,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> None:
    """Align the reads in a file, and write the alignments, as ``warpmill align`` does.

    The reads are streamed, their qualities are retained, and an interrupted call resumes.

    Parameters
    ----------
    reads, regions : str or os.PathLike
        A FASTQ or FASTA file of reads, and a FASTA file of regions.
    output : str or os.PathLike
        A ``.sam``, ``.bam`` or ``.tsv`` file.
    mates : str or os.PathLike, optional
        A file with the mate of each read, in the same order.
    read_group : str, optional
        The id of the read group, which is also its sample name, or its entire ``@RG`` header line.
    sort : bool, default False
        Whether to sort the alignments by coordinate, and to index a BAM file.
    interleaved, max_insert_size, match, mismatch, gap_open, gap_extend, max_left_clip, max_right_clip, max_total_clip
        As for `align_reads`.
    min_score_fraction, max_evalue, candidates, min_seed_length, max_hours, device, workers
        As for `align_reads`.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> align_files("R1.fq", "genome.fa", "sample.bam", mates="R2.fq", read_group="sample", sort=True)  # doctest: +SKIP
    """
    arguments = dict(locals())
    inputs = {role: InputSource(parse_location(arguments[role])) for role in _list_roles(mates)}
    outputs = {"alignments": parse_location(output)}
    request = JobRequest("align", select_options(AlignOptions, arguments), inputs, outputs)
    run_with_outputs(request, arguments)


def _list_roles(mates: object) -> tuple[str, ...]:
    """Return the roles of the inputs of an alignment, which include `mates` unless that is None."""
    return ("reads", "regions") if mates is None else ("reads", "regions", "mates")
