"""Writers of matrices, records, tables and alignments."""
