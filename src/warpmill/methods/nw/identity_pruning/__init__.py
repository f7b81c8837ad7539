"""The pruner of identities and distances."""
