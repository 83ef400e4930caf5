"""The user's package, which only the driver has."""
