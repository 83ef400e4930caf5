"""From probes and logs to findings."""
