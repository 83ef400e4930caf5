"""What to build, and how to launch it."""
