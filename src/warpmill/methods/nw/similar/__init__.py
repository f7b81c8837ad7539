"""Alignment of similar sequences, at a cost that follows their differences."""
