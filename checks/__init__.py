"""ReFrame checks for any Horovod module. They need ReFrame and nothing else; docs/checks.md lists them."""
