#!/bin/bash
# The hosts of scripts/cluster: namespaces on a bridge that exists only inside the head's.
: "${state:?}"
subnet=10.77.0

allowed_cores() {
    local range
    for range in $(awk '/^Cpus_allowed_list/ {print $2}' /proc/self/status | tr , ' '); do
        seq "${range%-*}" "${range#*-}"
    done
}

write_hosts() {
    local number
    printf '127.0.0.1 localhost\n%s.254 head\n' $subnet >"$state/hosts"
    for number in $(seq "$1"); do
        echo "$subnet.$number node$number" >>"$state/hosts"
        mkdir -p "$state/node$number/spool"
        mkdir -m 1777 "$state/node$number/tmp"
    done
}

become_host() {
    hostname "$1"
    mount -t sysfs sysfs /sys  # or MPI would see this machine's interfaces
    mount -t tmpfs tmpfs /dev/shm
    ip link set lo up
}

# Slurm finds its parts by fixed paths, and complains of each plug-in of another version.
lay_over_usr() {
    local plugins
    plugins=$(echo "$1"/usr/lib/*/slurm-wlm)
    mount -t overlay -o "lowerdir=$1/usr:/usr" overlay /usr
    mount --bind "$plugins" "${plugins#"$1"}"
}

become_head() {
    local outside
    read -r outside _ </proc/self/stat  # still the machine's /proc, with this process's number there
    echo "$outside" >"$state/head.pid"
    mount -t proc proc /proc
    mount --bind "$state/hosts" /etc/hosts
    [ -z "$HVDKIT_TEST_SLURM" ] || lay_over_usr "$HVDKIT_TEST_SLURM"
    become_host head
    ip link add name switch type bridge
    ip address add $subnet.254/24 dev switch
    ip link set dev switch up
}

become_node() {
    local name=node$1
    become_host "$name"
    ip link add name eth0 type veth peer name "$name" netns 1
    nsenter --target 1 --net ip link set dev "$name" master switch up
    ip address add "$subnet.$1/24" dev eth0
    ip link set dev eth0 up
    echo $$ >"$state/$name/pid"
}
