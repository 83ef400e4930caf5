"""Connects each pair of ranks over TCP. A rank accepts only those who know its token, which they read in the store."""

from __future__ import annotations

import contextlib
import fcntl
import hmac
import os
import secrets
import socket
import struct
import time

from horovod.torch_backend.meeting import Meeting

_GREETING = struct.Struct("!32sII")  # token, rank, lane
_GREETING_SECONDS = 10
_SIOCGIFADDR = 0x8915


def listen(on_one_host: bool) -> socket.socket:
    return socket.create_server(("127.0.0.1" if on_one_host else "", 0), backlog=socket.SOMAXCONN)


def connect(meeting: Meeting, lanes: int) -> list[list[int]]:
    """For each lane, the descriptor of a socket to each other rank."""
    hosts = meeting.gather(socket.gethostname())
    on_one_host = len(set(hosts)) == 1
    found = [[-1] * meeting.size for _ in range(lanes)]
    seconds = meeting.timeout.total_seconds()
    with listen(on_one_host) as listener:
        token = secrets.token_hex(16)
        cards = meeting.gather(["127.0.0.1" if on_one_host else _own_address(), listener.getsockname()[1], token])
        for peer, (host, port, their_token) in enumerate(cards[: meeting.rank]):
            for lane in range(lanes):
                connection = socket.create_connection((host, port), seconds)
                connection.sendall(_GREETING.pack(their_token.encode(), meeting.rank, lane))
                found[lane][peer] = _hand_over(connection)
        end = time.monotonic() + seconds
        while any(-1 in each[meeting.rank + 1 :] for each in found):
            listener.settimeout(max(end - time.monotonic(), 1e-3))
            with listener.accept()[0] as connection, contextlib.suppress(OSError, struct.error):  # a port scanner's
                connection.settimeout(_GREETING_SECONDS)
                shown, peer, lane = _GREETING.unpack(connection.recv(_GREETING.size, socket.MSG_WAITALL))
                if hmac.compare_digest(shown, token.encode()):
                    found[lane][peer] = _hand_over(connection)
    return found


def _own_address() -> str:
    """On the interface that `horovodrun --network-interfaces` or the variable of PyTorch's Gloo names, if any."""
    interface = (os.environ.get("GLOO_SOCKET_IFNAME") or os.environ.get("HOROVOD_GLOO_IFACE", "")).split(",")[0]
    if not interface:
        return socket.gethostname()
    with socket.socket() as probe:
        return socket.inet_ntoa(fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("256s", interface.encode()))[20:24])


def _hand_over(connection: socket.socket) -> int:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection.detach()
