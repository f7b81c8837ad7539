"""The command line. Each command imports its dependencies lazily, so that `--help` starts quickly."""

import atexit
import gc
import pkgutil
from collections.abc import Sequence

from warpmill.cli.messages import exit_on_error, log_to_terminal
from warpmill.cli.parser import build_parser
from warpmill.cli.signals import handle_interrupts
from warpmill.execution.options import DEFAULT_RUN_OPTIONS, RunOptions

_GC_THRESHOLD = 200_000


def main(argv: Sequence[str] | None = None, run_options: RunOptions = DEFAULT_RUN_OPTIONS) -> None:
    """Run the command in `argv`. If `argv` is None, use `sys.argv` and also change process-wide settings."""
    owns_process = argv is None
    if owns_process:  # Garbage collection during imports and at exit would add 20% to a small job's run time.
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)
    arguments = build_parser().parse_args(argv)
    with (
        log_to_terminal(is_quiet=arguments.quiet, is_concise=arguments.is_concise),
        exit_on_error(),
        handle_interrupts(force_exit=owns_process and arguments.exits_on_timeout),
    ):
        run_command = pkgutil.resolve_name(f"{__name__}.{arguments.handler}")
        run_command(arguments, run_options._replace(use_fork_server=owns_process))
