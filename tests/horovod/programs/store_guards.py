"""Offer harmless pickles to servers that this program starts, and print what became of each, as JSON.

It also runs on unpatched Horovod, where the pickles get through.
"""

import http.client
import http.server
import json
import os
import socket
import sys
import tempfile
import threading
import urllib.request
from pathlib import Path
from unittest.mock import Mock, patch

from horovod.runner.common.util import codec, network
from horovod.runner.elastic.rendezvous import create_rendezvous_handler
from horovod.runner.elastic.worker import WorkerNotificationClient, WorkerNotificationManager
from horovod.runner.http.http_client import put_data_into_kvstore, read_data_from_kvstore
from horovod.runner.http.http_server import KVStoreServer, RendezvousServer

HOST = "127.0.0.1"
KEY, OTHER_KEY = os.urandom(32), os.urandom(32)


class Marker:
    """Makes a folder when it is unpickled."""

    def __init__(self, name):
        self.name = name

    def __reduce__(self):
        return os.makedirs, (f"unpickled/{self.name}", 0o700, True)


def use_key(key):
    os.environ["_HOROVOD_SECRET_KEY"] = codec.dumps_base64(key) if key is not None else ""


def outcome(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def request(port, method, path, body=None, authorization=None):
    connection = http.client.HTTPConnection(HOST, port, timeout=30)
    connection.request(method, path, body, {"Authorization": authorization} if authorization else {})
    response = connection.getresponse()
    return response.status, response.read()


def status(*args):
    return outcome(lambda: request(*args)[0])


def observe_put(key, scope, name, value):
    """The Authorization header and body that Horovod's client sends: all that the network gets to see."""
    seen = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            seen.extend([self.headers["Authorization"], self.rfile.read(int(self.headers["Content-Length"]))])
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer((HOST, 0), Recorder) as server:
        threading.Thread(target=server.handle_request).start()
        use_key(key)
        put_data_into_kvstore(HOST, server.server_port, scope, name, value)
    use_key(KEY)
    return seen


def forgeries(scope, name):
    """Bodies for this place in the store, none of which the job signed for it."""
    genuine = observe_put(KEY, scope, name, "genuine")[1]
    return {
        "unsigned": codec.dumps_base64(Marker(f"{scope} unsigned"), to_ascii=False),
        "other job": observe_put(OTHER_KEY, scope, name, Marker(f"{scope} other job"))[1],
        "other place": observe_put(KEY, scope, "elsewhere", Marker(f"{scope} other place"))[1],
        "altered": genuine[:32] + codec.dumps_base64(Marker(f"{scope} altered"), to_ascii=False),
    }


def strangers(port, token):
    headers = [None, "Bearer ", "Bearer \xe9", token[:-1], observe_put(OTHER_KEY, "a", "b", 0)[0]]
    body = codec.dumps_base64(Marker("stranger"), to_ascii=False)
    requests = [("PUT", "/worker_addresses/h:0", body), ("GET", "/a/b", None), ("DELETE", "/a/b", None)]
    return [status(port, *words, header) for words in [*requests, ("HEAD", "/", None)] for header in headers]


def elastic_worker(port, registered):
    updates = []
    manager = WorkerNotificationManager()
    manager.register_listener(Mock(on_hosts_updated=lambda *update: updates.append(update)))
    manager.init(HOST, port, "lo", "h", 1)
    _, _, addresses, key = registered.pop()
    WorkerNotificationClient(addresses, key, 0).notify_hosts_updated(7, 2)
    with socket.create_connection(addresses["lo"][0]) as connection, connection.makefile("rwb") as stream:
        network.Wire(OTHER_KEY).write(Marker("rpc"), stream)
        reply = stream.read()
    published = read_data_from_kvstore(HOST, port, "worker_addresses", "h:1")
    return {"updates": updates, "reply to stranger": len(reply), "publishes only addresses": published == addresses}


def gloo_rank(port, token):
    """The exit status and messages of a rank whose C++ client has this token."""
    import horovod.torch as hvd

    with tempfile.TemporaryFile("w+") as log:
        if (child := os.fork()) == 0:
            os.dup2(log.fileno(), sys.stderr.fileno())
            os.environ.update(HOROVOD_CONTROLLER="gloo", HOROVOD_CPU_OPERATIONS="gloo", HOROVOD_GLOO_IFACE="lo")
            os.environ.update(HOROVOD_GLOO_RENDEZVOUS_ADDR=HOST, HOROVOD_GLOO_RENDEZVOUS_PORT=str(port))
            os.environ["_HOROVOD_SECRET_TOKEN"] = token
            try:
                hvd.init()
                os._exit(0)
            finally:
                os._exit(1)
        _, code = os.waitpid(child, 0)
        log.seek(0)
        return code, log.read()


def main():
    seen, registered = {}, []
    token = observe_put(KEY, "a", "b", 0)[0] or "Bearer none"
    driver = Mock(register_worker_server=lambda *worker: registered.append(worker))
    rendezvous = RendezvousServer().start(create_rendezvous_handler(driver))
    store = KVStoreServer(0).start_server()

    seen["strangers"] = {"rendezvous": strangers(rendezvous, token), "horovod.run": strangers(store, token)}
    seen["head with token"] = status(store, "HEAD", "/", None, token)
    seen["forged addresses"] = {
        kind: status(rendezvous, "PUT", "/worker_addresses/h:0", body, token)
        for kind, body in forgeries("worker_addresses", "h:0").items()
    }
    seen["workers registered"] = len(registered)
    seen["forged function"] = {}
    for kind, body in forgeries("runfunc", "func").items():
        request(store, "PUT", "/runfunc/func", body, token)
        seen["forged function"][kind] = outcome(read_data_from_kvstore, HOST, store, "runfunc", "func")
    seen["elastic worker"] = elastic_worker(rendezvous, registered)
    tokens = {"right": token.split()[1], "wrong": "0" * 64, "none": ""}
    seen["gloo"] = {kind: gloo_rank(rendezvous, value) for kind, value in tokens.items()}

    with patch.dict(os.environ, http_proxy=f"http://{HOST}:9", no_proxy=""):  # nothing listens there
        urllib.request.install_opener(None)
        seen["behind a proxy"] = outcome(put_data_into_kvstore, HOST, store, "a", "b", 0)

    use_key(None)
    seen["no key"] = [
        str(outcome(RendezvousServer)),
        str(outcome(KVStoreServer, 0)),
        str(outcome(put_data_into_kvstore, HOST, store, "a", "b", 0)),
        str(outcome(read_data_from_kvstore, HOST, store, "a", "b")),
    ]
    with open(os.devnull, "wb") as nowhere:
        seen["empty rpc key"] = str(outcome(network.Wire(b"").write, 0, nowhere))
    seen["unpickled"] = sorted(path.name for path in Path("unpickled").glob("*"))
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
