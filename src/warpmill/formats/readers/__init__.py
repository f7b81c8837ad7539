"""Readers of input files and in-memory objects."""
