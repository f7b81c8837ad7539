"""Drivers that run a dynamic-programming recurrence over many pairs or over one long pair, on a CPU or a GPU."""
