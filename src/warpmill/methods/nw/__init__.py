"""Needleman-Wunsch alignment of DNA and protein sequences, and the measures derived from it."""
