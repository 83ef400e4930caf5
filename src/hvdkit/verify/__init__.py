"""Proves a module by running the checks through ReFrame; tunes it; reports on it."""
