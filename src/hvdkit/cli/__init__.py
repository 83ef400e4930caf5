"""One small file per command; the only code that prints."""
