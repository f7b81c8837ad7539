"""Config parsing and planning for the Snakemake rules. This package is importable without NumPy."""
