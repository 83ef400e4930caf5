"""Facts about the cluster: the site file, or what can be detected."""
