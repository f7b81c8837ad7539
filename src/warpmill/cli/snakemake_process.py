"""The child process of `warpmill run`: Snakemake.

Its arguments are the parent's process id, `concise` or `verbose`, and those of Snakemake.
"""

import logging
import signal
import sys
import threading

from warpmill.cli.signals import INTERRUPT_STATUS, exit_with_parent, handle_interrupts

# The messages in which Snakemake repeats that a step has failed.
_STEP_FAILURE_PREFIXES = ("RuleException", "Exiting because a job", "WorkflowError:\nAt least one job")


def run_snakemake(parent_id: int, is_concise: bool, snakemake_arguments: list[str]) -> None:
    """Run Snakemake with `snakemake_arguments` until it returns or process `parent_id` exits.

    SIGINT arrives from both the terminal and the parent, and only the first is delivered to Snakemake.
    """
    try:
        with handle_interrupts(force_exit=False) as is_interrupted:
            exit_with_parent(parent_id, signal.SIGKILL)
            from snakemake.cli import main

            if is_concise:
                logging.getLogger("snakemake.logging").addFilter(
                    lambda record: not is_interrupted() and _filter_record(record)
                )
                logging.getLogger("warpmill").setLevel(logging.ERROR)  # The batch has printed the config's warnings.
            main(snakemake_arguments)
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPT_STATUS) from None
    finally:
        _cancel_timers()


def _filter_record(record: logging.LogRecord) -> bool:
    """Pass only Snakemake's own errors. A failed step has printed its cause, so it gets one line with its log."""
    if getattr(record, "event", None) == "job_error":
        print(f"warpmill: error: a step failed; see {', '.join(vars(record)['log'])}", file=sys.stderr)
        return False
    return record.levelno >= logging.ERROR and not record.getMessage().startswith(_STEP_FAILURE_PREFIXES)


def _cancel_timers() -> None:
    """Cancel Snakemake's scheduler polling timers, which would delay interpreter exit by one second."""
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()


if __name__ == "__main__":
    run_snakemake(int(sys.argv[1]), sys.argv[2] == "concise", sys.argv[3:])
