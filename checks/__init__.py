"""ReFrame checks for any Horovod module. They need ReFrame and nothing else; docs/verify.md lists them."""
