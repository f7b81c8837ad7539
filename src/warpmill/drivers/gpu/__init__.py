"""Drivers for NVIDIA GPUs: the host code that compiles and launches the CUDA sources in `kernels/`."""
