"""What the ranks run, in the module's own Python. These programs only observe; `judge` decides."""
