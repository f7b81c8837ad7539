"""Data types, shared options, errors and array utilities. This package imports no other package of warpmill."""
