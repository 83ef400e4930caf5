"""horovodrun's side of torch.distributed's variables: where rank 0 will listen, and the words before the command."""

from __future__ import annotations

import os
import shlex
import socket
import subprocess
import sys
from collections.abc import Collection
from typing import Any

from horovod.runner.common.util import hosts
from horovod.runner.util import network, remote, torch_variables

_SECONDS_TO_CONNECT = 30
_KEEPER = shlex.join([sys.executable, "-ISc", torch_variables.PORT_KEEPER])


class TorchLaunch:
    """Keeps a port on rank 0's host until it is closed, or until the launcher has ended."""

    def __init__(self, settings: Any, nics: Collection[str] | None) -> None:
        names, _ = hosts.parse_hosts_and_slots(settings.hosts)
        elsewhere = network.filter_local_addresses(names)
        self._size = settings.num_proc
        self._keepers: list[subprocess.Popen[bytes]] = []
        port = None
        if names[0] in elsewhere:
            self._address = names[0]
            ssh = settings.ssh_port, settings.ssh_identity_file, _SECONDS_TO_CONNECT
            port = self._kept_port(remote.get_remote_command(shlex.quote(_KEEPER), names[0], *ssh))
        elif elsewhere:
            self._address = network.get_driver_ip(nics) if nics else socket.gethostname()
        else:
            self._address = "127.0.0.1"
        # That host may lack this Python. A port that is free here is then the best guess.
        self._port = port or self._kept_port(_KEEPER)

    def command(self, command: list[str], launchers: list[tuple[str, ...]]) -> list[str]:
        shared = [f"WORLD_SIZE={self._size}", f"MASTER_ADDR={self._address}", f"MASTER_PORT={self._port}"]
        return ["env", *shared, "sh", "-c", "; ".join(torch_variables.rank_commands(launchers)), "rank", *command]

    def close(self) -> None:
        for keeper in self._keepers:
            keeper.terminate()
            keeper.communicate()

    def _kept_port(self, command: str) -> int | None:
        pipe = subprocess.PIPE
        keeper = subprocess.Popen(f"exec {command}", shell=True, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        assert keeper.stdin and keeper.stdout
        self._keepers.append(keeper)
        os.set_inheritable(keeper.stdin.fileno(), True)  # for mpirun, which takes this process's place
        return next((int(line) for line in keeper.stdout if line.strip().isdigit()), None)
