"""Select the hardware, and run tasks in threads or on a Dask cluster."""
