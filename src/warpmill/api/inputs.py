"""Convert an argument that is either a path or a value in memory to the input of a job."""

import os

from warpmill.jobs.request import InputSource
from warpmill.storage.locations import parse_location


def create_input(path_or_value: object) -> InputSource:
    """Return the input at the location `path_or_value` if it is a path, or else the input with that value."""
    if isinstance(path_or_value, str | os.PathLike):
        return InputSource(parse_location(path_or_value))
    return InputSource(value=path_or_value)
