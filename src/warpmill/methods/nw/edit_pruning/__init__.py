"""The pruner of edit distances."""
