"""A job's key: how it reaches the job's processes, and what they prove with it.

The key signs whatever will be unpickled, and is never sent to Horovod's own servers. The token, derived from it one
way, opens the HTTP store. It crosses the network in the clear, so it can sign nothing.
"""

import copy
import hmac
import os
from typing import Any

from horovod.runner.common.util import codec, secret

KEY_VARIABLE: str = secret.HOROVOD_SECRET_KEY
TOKEN_VARIABLE: str = secret.HOROVOD_SECRET_TOKEN


class MissingKeyError(RuntimeError):
    """The process was not given its job's key."""


class BadSignatureError(RuntimeError):
    """A value in the store was not put there by this job."""


class GeneratedKey(bytes):
    """A key that the user didn't choose, so that each job may replace it."""


def generate() -> bytes:
    return GeneratedKey(secret.make_secret_key())


def for_new_job(settings: Any) -> Any:
    """Settings outlive a job on Ray, so copy them with a new key, unless the user gave one."""
    if settings.key and not isinstance(settings.key, GeneratedKey):
        return settings
    renewed = copy.copy(settings)
    vars(renewed).update(vars(settings), key=generate())  # a copy of elastic settings lacks their `discovery`
    return renewed


def require(key: bytes | None = None) -> bytes:
    """The given key, or else the one that the launcher left in the environment."""
    if key is None and os.environ.get(KEY_VARIABLE):
        key = codec.loads_base64(os.environ[KEY_VARIABLE])
    if not key:
        raise MissingKeyError(
            f"Horovod's store refuses to work without the job's key, and {KEY_VARIABLE} holds none. "
            "Start the job with horovodrun, horovod.run, horovod.spark or horovod.ray from this same installation."
        )
    return key


def environment(key: bytes) -> dict[str, str]:
    """The variables that make a process a member of the job. They must stay off command lines and out of logs."""
    return {KEY_VARIABLE: codec.dumps_base64(bytes(key)), TOKEN_VARIABLE: token(key)}


def without_key(settings: Any) -> Any:
    """A copy of the launcher's settings that is fit for a command line."""
    public = copy.copy(settings)
    public.key = None
    return public


def token(key: bytes) -> str:
    return _store_digest(key, b"token").hex()


def authorization(key: bytes) -> str:
    """The Authorization header of every request to the store; common/gloo/http_store.cc sends the same."""
    return f"Bearer {token(key)}"


def is_authorized(key: bytes, header: str) -> bool:
    return hmac.compare_digest(header.encode(), authorization(key).encode())


def dumps(key: bytes, scope: str, name: str, value: object) -> bytes:
    """Pickle and sign `value`. The signature covers its place in the store, so it is void anywhere else."""
    pickled: bytes = codec.dumps_base64(value, to_ascii=False)
    return _signature(key, scope, name, pickled) + pickled


def loads(key: bytes, scope: str, name: str, signed: bytes) -> Any:
    """Unpickle what `dumps` made, and nothing else."""
    signature, pickled = signed[: secret.DIGEST_LENGTH], signed[secret.DIGEST_LENGTH :]
    if not hmac.compare_digest(signature, _signature(key, scope, name, pickled)):
        raise BadSignatureError(f"The value at /{scope}/{name} is not signed with this job's key.")
    return codec.loads_base64(pickled)


def _signature(key: bytes, scope: str, name: str, pickled: bytes) -> bytes:
    return _store_digest(key, f"/{scope}/{name}\n".encode() + pickled)


def _store_digest(key: bytes, message: bytes) -> bytes:
    # A key of its own, so that no digest seen at the store is valid for the launcher's RPC services.
    store_key = secret.compute_digest(key, b"horovod http store 1")
    return hmac.digest(store_key, message, "sha256")
