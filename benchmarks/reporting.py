"""Format benchmark results as Markdown tables."""

import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from warpmill.core.system import count_available_cores
from warpmill.drivers.gpu.discovery import find_usable_gpus

# The title of a row, followed by its cells. Empty cells at the end may be omitted.
type Row = tuple[str, ...]

DEFAULT_COLUMNS = ("warpmill", "peer")
TWO_SIZE_COLUMNS = ("peer", "its seconds", "ours", "ten times as much")


def describe_hardware() -> str:
    """Return the core count, the CPU model and the GPUs of this machine."""
    cpu_info_path = Path("/proc/cpuinfo")
    cpu_info = cpu_info_path.read_text() if cpu_info_path.exists() else ""
    model_match = re.search(r"model name\s*: (.*)", cpu_info)
    cpu_model = model_match[1] if model_match else platform.machine()
    return f"{count_available_cores(quota=True)} cores of {cpu_model}; GPU: {find_usable_gpus().description}"


def format_measurements(*values: float | None) -> list[str]:
    """Format each of `values` with two significant digits, and None as an empty cell."""
    return ["" if value is None else f"{float(f'{value:.2g}'):g}" for value in values]


def print_table(columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Print each of `rows` as soon as it is measured, so that an interrupted run keeps its results."""
    print()
    _print_cells(columns)
    _print_cells(["---"] * len(columns))
    for row in rows:
        padding = [""] * (len(columns) - len(row))
        _print_cells([*row, *padding])


def _print_cells(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
