"""Write a square distance matrix in relaxed PHYLIP format.

No id is truncated. If every id has fewer than ten characters, the file is also valid strict PHYLIP.
"""

import logging
from pathlib import Path

from warpmill.core.collection import sanitize_ids
from warpmill.formats.writers.delimited import write_row_bands
from warpmill.storage.matrix_store import MatrixStore

log = logging.getLogger(__name__)

_STRICT_NAME_WIDTH = 10
_INVALID_NAME_CHARACTERS = r"[\s():;,\[\]]"


def write_matrix(store: MatrixStore, path: Path) -> None:
    """Write the full symmetric matrix of `store` to `path`. Invalid characters in ids become underscores."""
    ids = store.read_ids("query")
    sanitized_ids = sanitize_ids(ids, _INVALID_NAME_CHARACTERS, "PHYLIP")
    if sanitized_ids != ids:
        log.warning("PHYLIP names cannot contain white space or ():;,[], so those became underscores in the ids")
    row_names = [record_id.ljust(_STRICT_NAME_WIDTH) for record_id in sanitized_ids]
    with path.open("wb") as file:
        file.write(f"{len(ids)}\n".encode())
        write_row_bands(file, row_names, store.iter_row_bands(), " ")
