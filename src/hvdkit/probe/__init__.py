"""Asks a library, an interpreter or running ranks what they are."""
