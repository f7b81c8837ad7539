"""Load a dataset: read or generate its records, then trim, segment, label and sample them."""
