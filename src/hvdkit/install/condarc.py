"""The mirrors, proxies and certificates that a site or a user has given conda.

No library reads these files: rattler has a format of its own, and conda isn't on PyPI.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import ConfigDict, Field, ValidationError

from hvdkit.errors import InputError
from hvdkit.record import Record
from hvdkit.site.file import read_input

_FINAL_KEY = re.compile(r"^(\w+) *:.*#!final", re.MULTILINE)


class Condarc(Record):
    """Keys that say nothing about the network are ignored."""

    model_config = ConfigDict(str_strip_whitespace=True)

    channels: list[str] = []
    channel_alias: str | None = None
    custom_channels: dict[str, str] = {}
    custom_multichannels: dict[str, list[str]] = {}
    mirrored_channels: dict[str, list[str]] = {}  # mamba's
    proxy_servers: dict[str, str] = {}
    ssl_verify: bool | str = Field(default=True, union_mode="left_to_right")  # or the path of certificates

    def locations(self, channel: str) -> list[str]:
        """The URLs that stand for a channel. A URL or a folder stands for itself, and so does a name with no mirror."""
        if "://" in channel or channel.startswith(("/", ".", "~")):
            return [channel]
        if members := self.custom_multichannels.get(channel):
            return [self._url(member) for member in members]
        return [self._url(channel)]

    def _url(self, channel: str) -> str:
        if "://" in channel:
            return channel
        for name, server in self.custom_channels.items():
            if f"{channel}/".startswith(f"{name}/"):
                return f"{server.rstrip('/')}/{channel}"
        # Many sites just list their mirror as a channel.
        listed = [url for url in self.channels if "://" in url and url.rstrip("/").endswith(f"/{channel}")]
        aliased = [f"{self.channel_alias.rstrip('/')}/{channel}"] if self.channel_alias else []
        return next(iter([*listed, *aliased, *self.mirrored_channels.get(channel, [])]), channel)


def read_condarc() -> Condarc:
    """As conda merges them: a later file wins, and the environment last, except over a key marked `#!final`."""
    settings: dict[str, Any] = {}
    final: set[str] = set()
    for path in _files():
        text = read_input(path)
        for key, value in _parse(text, path).model_dump(exclude_unset=True).items():
            if key not in final:
                settings[key] = _merged(settings.get(key), value)
        final.update(_FINAL_KEY.findall(text))
    for key in {"channel_alias", "ssl_verify"} - final:
        if value := os.environ.get(f"CONDA_{key.upper()}"):
            settings[key] = value
    return Condarc(**settings)


def _files() -> Iterator[Path]:
    program = os.environ.get("CONDA_EXE")
    folders = [
        "/etc/conda",
        "/var/lib/conda",
        os.environ.get("CONDA_ROOT") or (program and os.path.dirname(os.path.dirname(program))),
        os.environ.get("XDG_CONFIG_HOME") and os.path.expandvars("$XDG_CONFIG_HOME/conda"),
        "~/.config/conda",
        "~/.conda",
    ]
    places = [place for folder in folders for place in _places_in(folder)]
    places += ["~/.condarc", *_places_in(os.environ.get("CONDA_PREFIX")), os.environ.get("CONDARC", "")]
    for place in map(os.path.expanduser, places):
        if os.path.isdir(place):
            yield from sorted(path for path in Path(place).glob("*") if path.suffix in (".yml", ".yaml"))
        elif os.path.isfile(place):
            yield Path(place)


def _places_in(folder: str | None) -> list[str]:
    return [f"{folder}/{name}" for name in (".condarc", "condarc", "condarc.d")] if folder else []


def _parse(text: str, path: Path) -> Condarc:
    """Errors never quote the file, whose URLs may hold passwords."""
    try:
        content = yaml.load(text, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path}: not valid YAML" + (f", at line {mark.line + 1}" if mark else "")) from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: not a conda configuration; expected lines such as `channel_alias: URL`")
    content.setdefault("ssl_verify", content.get("verify_ssl", ""))
    try:
        given = {key: value for key, value in content.items() if key in Condarc.model_fields}
        return Condarc(**{key: _expanded(value) for key, value in given.items() if value not in ("", "null", "~")})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {problem['loc'][0]}: {problem['msg'].lower()}") from None


def _expanded(value: Any, depth: int = 2) -> Any:
    """With `$VARIABLE` filled in, which is how users keep a token out of the file."""
    if isinstance(value, dict) and depth:
        return {key: _expanded(entry, depth - 1) for key, entry in value.items()}
    if isinstance(value, list) and depth:
        return [_expanded(entry, depth - 1) for entry in value]
    return os.path.expandvars(value) if isinstance(value, str) else value


def _merged(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, dict):
        return earlier | later
    return [*later, *earlier] if isinstance(earlier, list) else later
