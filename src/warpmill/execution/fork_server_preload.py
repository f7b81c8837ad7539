"""Imported only by the fork server, whose workers inherit its signal handlers.

A terminal sends Ctrl-C to the whole process group. The parent stops its workers, so they ignore the signal.
"""

import signal

signal.signal(signal.SIGINT, signal.SIG_IGN)
