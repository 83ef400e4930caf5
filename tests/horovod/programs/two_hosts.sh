#!/bin/sh
# Usage: two_hosts.sh OPENSSH_BIN COMMAND...
# Runs COMMAND on "head", which reaches a real sshd on "node", port 2222, with the identity ./id.
# Both are network namespaces with no way out, and nothing in them outlives COMMAND.
set -eu
if [ $$ != 1 ]; then
    exec unshare --map-root-user --net --uts --pid --fork --mount-proc --kill-child sh "$0" "$@"
fi
openssh=$1
shift

echo "user:x:1000:1000::$PWD:/bin/sh" >passwd
printf '127.0.0.1 localhost\n192.0.2.1 head\n192.0.2.2 node\n' >hosts
mount --bind passwd /etc/passwd
mount --bind hosts /etc/hosts
mount -t tmpfs none /run
[ ! -d /etc/ssh ] || mount -t tmpfs none /etc/ssh
export HOME="$PWD" USER=user LOGNAME=user

hostname head
ip netns add node
ip link add eth0 type veth peer name eth0 netns node
ip address add 192.0.2.1/24 dev eth0
ip -n node address add 192.0.2.2/24 dev eth0
for device in lo eth0; do
    ip link set "$device" up
    ip -n node link set "$device" up
done

"$openssh/ssh-keygen" -q -t ed25519 -N '' -f id
mkdir .ssh
echo "[node]:2222 $(cat id.pub)" >.ssh/known_hosts
cat >sshd_config <<END
Port 2222
HostKey "$PWD/id"
AuthorizedKeysFile "$PWD/id.pub"
StrictModes no
PidFile none
SetEnv "PATH=$PATH" "PYTHONPATH=${PYTHONPATH-}" "LD_LIBRARY_PATH=${LD_LIBRARY_PATH-}"
END
# An sshd that isn't root needs no account or folder of its own.
nsenter --net=/run/netns/node unshare --uts sh -c 'hostname node && exec "$@"' sh \
    unshare --map-user=1000 --map-group=1000 "$openssh/sshd" -f "$PWD/sshd_config" -E "$PWD/sshd.log"
unshare --map-user=1000 --map-group=1000 "$@"
