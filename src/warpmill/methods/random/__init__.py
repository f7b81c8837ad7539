"""The counter-based random number generator, and the options of generated datasets."""
