"""Resolve the default report path, and protect other files at that path. Importable without NumPy."""

from pathlib import Path

from warpmill.core.errors import WarpmillError

REPORT_FILENAME = "report.html"
_TITLE_PREFIX = b"<title>warpmill: "
_HEADER_BYTES = 1000


def get_default_report_path(directory: str) -> str:
    """Return the path of `report.html` in `directory`, or in its parent if `directory` is a store.

    Raise WarpmillError if a file that is not a warpmill report exists at that path.
    """
    from warpmill.storage.sources import read_store_type  # `warpmill --help` imports this module.

    parent = Path(directory)
    if read_store_type(directory):
        parent = parent.absolute().parent
    path = parent / REPORT_FILENAME
    if path.is_file():
        with path.open("rb") as file:
            if _TITLE_PREFIX not in file.read(_HEADER_BYTES):
                raise WarpmillError(
                    f"{path}: this file is not a warpmill report, so it will not be replaced; "
                    "move it, or specify another output"
                )
    return str(path)
