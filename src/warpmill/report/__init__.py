"""One HTML page about a directory of results. It has no scripts and loads nothing, so it works offline."""
