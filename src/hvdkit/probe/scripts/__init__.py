"""Programs that run in someone else's interpreter: Python 3.6 or later, standard library only."""
