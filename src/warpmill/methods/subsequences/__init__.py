"""Subsequence search: the best non-overlapping DTW hits of queries in long recordings."""
