"""Storage back ends, workspaces, manifests and the Zarr layouts."""
