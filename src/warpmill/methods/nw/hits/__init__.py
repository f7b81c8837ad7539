"""Trace the alignments of many pairs, for the details of hits."""
