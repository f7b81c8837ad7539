"""Derived results: clusters, trees, classification accuracy and consensus series."""
