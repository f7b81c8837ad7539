"""Drivers for CPU cores: Numba with explicit SIMD vectors."""
