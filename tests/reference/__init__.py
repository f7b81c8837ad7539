"""Plain reference implementations, and cases with known results."""

from pathlib import Path

CASES_DIRECTORY = Path(__file__).with_name("cases")
