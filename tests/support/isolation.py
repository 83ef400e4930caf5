"""A command prefix for Spark and Ray: a host with only loopback, where nothing outlives the command."""

ONLY_LOOPBACK = [
    *("unshare", "--map-root-user", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"),
    *("sh", "-c", 'hostname localhost && ip link set lo up && "$@"', "sh"),
]
