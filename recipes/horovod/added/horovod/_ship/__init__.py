"""The parts of `horovod.ship`."""
