"""Diagonal transition (the wavefront algorithm) for global alignment with match and mismatch scores, on the CPU."""
