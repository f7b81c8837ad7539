"""The public functions, which `warpmill` exports lazily. They compute in threads, and start no cluster."""
