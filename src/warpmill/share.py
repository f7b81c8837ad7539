"""The directory with the workflow files and kernel sources: `share/` in a wheel, or the root of a checkout."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parent
_WHEEL_DIRECTORY = PACKAGE_DIRECTORY / "share"
# The manual shows this name, for workflows that import the Snakefile as a module.
SHARE = _WHEEL_DIRECTORY if _WHEEL_DIRECTORY.is_dir() else PACKAGE_DIRECTORY.parents[1]
