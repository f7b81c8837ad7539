"""The algorithms. They are independent of files, Dask and Snakemake."""
