"""The evidence on which `prune` deletes: one module for each kind of file."""
