"""The stage after the tiles of a sequence search, which adds the details of each hit and applies `min_coverage`."""
