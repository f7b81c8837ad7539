"""Compute a matrix in tiles, reduce and store the tiles, and merge them. This package is independent of any metric."""
