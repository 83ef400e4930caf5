"""The collectives behind mpi_ops.py: `library` runs them, `wire` fits tensors to it, `kinds` has their gradients."""
