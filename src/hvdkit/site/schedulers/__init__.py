"""One object for each scheduler (scheduler.py), and which of them a site or a machine has (find.py)."""
