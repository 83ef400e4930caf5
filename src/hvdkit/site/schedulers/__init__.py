"""Reads a scheduler's queues (Slurm calls them partitions), and what their nodes can give a job."""
