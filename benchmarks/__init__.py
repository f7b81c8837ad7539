"""Benchmarks of warpmill and of peer libraries. Run `python -m benchmarks --help` from the repository root."""
