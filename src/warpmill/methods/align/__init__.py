"""Align reads to regions exactly, with affine gap costs and soft clipping."""
