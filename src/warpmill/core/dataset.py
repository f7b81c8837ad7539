"""Records with their provenance."""

from typing import NamedTuple, cast

import numpy as np

from warpmill.core.collection import Collection, RecordKind, check_record_kind
from warpmill.core.graphs import Records


class Dataset(NamedTuple):
    """Records with their provenance, `origin`. `location` is that of their collection store, if one exists."""

    records: Records
    origin: dict
    location: str | None = None

    def get_collection(self, consumer: str, record_kind: RecordKind) -> Collection:
        """Return the records, or raise an error that names `consumer` if they are not of `record_kind`."""
        check_record_kind(self.records, consumer, record_kind)
        return cast(Collection, self.records)


class ReadBlock(NamedTuple):
    """A block of sequencing reads.

    `qualities` has one byte per symbol, which is zero for a read without qualities.
    """

    reads: Collection
    qualities: np.ndarray
