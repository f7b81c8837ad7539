"""Convert, sort and index SAM text with samtools, which also validates it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from warpmill.core.errors import WarpmillError

INDEX_EXTENSIONS = (".bai", ".csi")
SORT_MEMORY_BYTES = 1 << 29  # Beyond this, samtools merges temporary files.

_MAX_BAI_REGION_LENGTH = 1 << 29
_THREAD_COUNT = 2


def convert_sam(text_path: Path, output_path: Path, output_name: str, *, sort: bool = False) -> None:
    """Convert `text_path` to the format of the extension of `output_path`. An error names `output_name`.

    With `sort`, the records are sorted by coordinate, through temporary files beside `output_path`.
    """
    import pysam

    file_format = output_path.suffix[1:].upper()
    arguments = ("--no-PG", "-O", file_format, "--threads", str(_THREAD_COUNT), "-o", str(output_path), str(text_path))
    with _wrap_samtools_errors(output_name):
        if sort:
            pysam.sort("-m", str(SORT_MEMORY_BYTES // _THREAD_COUNT), *arguments, catch_stdout=False)
        else:
            pysam.view("--with-header", *arguments, catch_stdout=False)


def index_bam(bam_path: Path, output_name: str) -> Path | None:
    """Index `bam_path` if it is sorted, and return the path of the index beside it. An error names `output_name`."""
    import pysam

    with pysam.AlignmentFile(str(bam_path)) as file:
        if "\tSO:coordinate" not in str(file.header).partition("\n")[0]:
            return None
        index_format = "csi" if max(file.lengths) > _MAX_BAI_REGION_LENGTH else "bai"
    with _wrap_samtools_errors(output_name):
        pysam.index(f"--{index_format}", str(bam_path), catch_stdout=False)
    return Path(f"{bam_path}.{index_format}")


@contextmanager
def _wrap_samtools_errors(output_name: str) -> Iterator[None]:
    """Convert an error of samtools to a WarpmillError that names `output_name`."""
    import pysam

    try:
        yield
    except pysam.SamtoolsError as error:
        raise WarpmillError(f"{output_name}: cannot write the alignments: {error}") from None
