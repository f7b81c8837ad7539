"""Print benchmark results as Markdown tables. A GCUPS is 1e9 table cells per second, with each pair counted once."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks.groups import GROUPS, list_runnable_groups
from benchmarks.reporting import describe_hardware, print_table


def main(argv: Sequence[str] | None = None) -> None:
    """Run the groups that `argv` names, or all groups that this machine can run."""
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "groups", nargs="*", help=f"any of {', '.join(GROUPS)} (default: all that this machine can run)"
    )
    parser.add_argument("--data", type=Path, help="a directory with the public files that docs/performance.md lists")
    arguments = parser.parse_args(argv)
    unknown_names = [name for name in arguments.groups if name not in GROUPS]
    if unknown_names:
        parser.error(f"unknown group {unknown_names[0]!r}; expected any of {', '.join(GROUPS)}")

    print(describe_hardware())
    for name in arguments.groups or list_runnable_groups():
        group = GROUPS[name]
        print_table((name, *group.columns), group.measure_rows(arguments.data))


if __name__ == "__main__":
    main()
