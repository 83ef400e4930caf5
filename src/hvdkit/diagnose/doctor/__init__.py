"""Examines a live Horovod, whoever built it. `subject` gathers the facts; the other modules each judge some of them."""
