"""Where packages come from: the public registries, the site's mirrors, or a folder made by `hvdkit download`."""

import ast
import hashlib
import logging
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import certifi

from hvdkit.errors import InputError
from hvdkit.files import write_atomically
from hvdkit.install.condarc import Condarc, read_condarc
from hvdkit.process import capture
from hvdkit.site.model import Mirrors
from hvdkit.site.shell import clean_env

log = logging.getLogger(__name__)

_PROXY_VARIABLE = re.compile(r"(?i)(https?|all)_proxy")
_PASSED_ON = re.compile(
    r"(?i)(https?|all|no)_proxy|NETRC|SSH_AUTH_SOCK|GIT_(SSH\w*|SSL_\w+)|UV_(HTTP_\w+|NATIVE_TLS|SYSTEM_CERTS|LINK_MODE)"
)
_SCHEMES = ("http", "https")

_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# Debian's, Red Hat's and SUSE's
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class PipConfig:
    index_url: str | None = None
    cert: str | None = None
    proxy: str | None = None
    trusted_hosts: list[str] = field(default_factory=list)


def read_pip_config() -> PipConfig:
    """pip itself merges its files and its PIP_* variables."""
    # `quiet` would hide the listing, and `user` limit it to one file.
    done = capture([sys.executable, "-m", "pip", "config", "list"], os.environ | {"PIP_QUIET": "0", "PIP_USER": "0"})
    if done.returncode:
        # Its message may quote a line with a password.
        raise InputError("pip can't read its configuration. `pip config list` shows the mistake.")
    listed = dict(line.split("=", 1) for line in done.stdout.splitlines() if "=" in line)

    def value(key: str) -> str | None:
        found = (listed.get(f"{section}.{key}") for section in (":env:", "install", "global"))
        return next((text for quoted in found if quoted and (text := ast.literal_eval(quoted).strip())), None)

    return PipConfig(value("index-url"), value("cert"), value("proxy"), (value("trusted-host") or "").split())


@dataclass(frozen=True)
class Sources:
    cache: Path
    mirrors: Mirrors
    offline: Path | None = None
    refresh: bool = False

    @cached_property
    def condarc(self) -> Condarc:
        return Condarc() if self.offline else read_condarc()

    @cached_property
    def pip(self) -> PipConfig:
        return PipConfig() if self.offline else read_pip_config()

    def locations(self, channel: str) -> list[str]:
        """Where the packages of one conda channel are."""
        if self.offline:
            return [(self.offline / "conda").as_uri()]
        if channel == "conda-forge" and self.mirrors.conda:
            return [self.mirrors.conda]
        return self.condarc.locations(channel)

    def channels(self, named: list[str]) -> list[str]:
        # Every stack needs conda-forge, whose packages don't mix with those of `defaults`.
        names = [*(name for name in named if name != "defaults"), "conda-forge"]
        return list(dict.fromkeys(location for name in names for location in self.locations(name)))

    @property
    def index(self) -> str | None:
        """The Python index: the site's mirror, else the one that uv or pip has been given, else None for PyPI."""
        for_uv = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
        return self.mirrors.pypi or for_uv or self.pip.index_url

    def conda_variables(self) -> dict[str, str]:
        """The certificates and the proxy for conda packages."""
        if self.offline:
            return {}
        # A proxy that only pip was given leads to the internet, and perhaps not to a mirror inside the site.
        borrowed = self._pip_proxies() if self.locations("conda-forge") == ["conda-forge"] else {}
        return self._certificate_variables | _proxy_variables(self._conda_proxies() or borrowed)

    def pypi_variables(self) -> dict[str, str]:
        """The certificates and the proxy for Python packages and Horovod's source."""
        borrowed = {} if self.index else self._conda_proxies()
        return self._certificate_variables | _proxy_variables(self._pip_proxies() or borrowed)

    def installer_env(self) -> dict[str, str]:
        """For uv and pip. The index goes here, as its URL may hold a password that `ps` would show."""
        # Copies: through a hard link, damage to the cache would reach published builds.
        env = clean_env() | {"UV_LINK_MODE": "copy"}
        env |= {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        env |= {"UV_CACHE_DIR": str(self.cache / "uv"), "UV_NO_CONFIG": "1", "UV_PYTHON_DOWNLOADS": "never"}
        env |= {"PIP_CACHE_DIR": str(self.cache / "pip"), "PYTHONNOUSERSITE": "1"}
        if self.offline:
            return env
        if self.index:
            env |= dict.fromkeys(["UV_DEFAULT_INDEX", "PIP_INDEX_URL"], self.index)
        if self.pip.trusted_hosts:
            env |= dict.fromkeys(["UV_INSECURE_HOST", "PIP_TRUSTED_HOST"], " ".join(self.pip.trusted_hosts))
        return env | self.pypi_variables()

    def index_options(self, stack_options: list[str]) -> list[str]:
        if self.offline:
            return ["--offline", "--no-index", "--find-links", (self.offline / "wheels").as_uri()]
        # pip, which conda would run on the stack, takes the best version from any of its indexes.
        return [*stack_options, "--index-strategy=unsafe-best-match", *(["--refresh"] if self.refresh else [])]

    @cached_property
    def _certificate_variables(self) -> dict[str, str]:
        verify = self.condarc.ssl_verify
        # `truststore` means the system's certificates, which are always in the bundle.
        for_conda = verify if isinstance(verify, str) and verify != "truststore" else None
        bundle = ca_bundle({"conda's ssl_verify": for_conda, "pip's cert": self.pip.cert}, self.cache)
        return dict.fromkeys(["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT"], str(bundle))

    def _pip_proxies(self) -> dict[str, str]:
        return dict.fromkeys(_SCHEMES, self.pip.proxy) if self.pip.proxy else {}

    def _conda_proxies(self) -> dict[str, str]:
        """By scheme. conda also takes a key for one host, such as `https://mirror.example`."""
        servers, host = self.condarc.proxy_servers, urlsplit(self.locations("conda-forge")[0]).hostname
        found = {scheme: servers.get(f"{scheme}://{host}") or servers.get(scheme) for scheme in _SCHEMES}
        return {scheme: proxy for scheme, proxy in found.items() if proxy}


def _proxy_variables(proxies: dict[str, str]) -> dict[str, str]:
    """A proxy in the environment wins over the files'."""
    if any(value and _PROXY_VARIABLE.fullmatch(name) for name, value in os.environ.items()):
        return {}
    return {f"{scheme}_proxy": proxy for scheme, proxy in proxies.items()}


def ca_bundle(configured: Mapping[str, str | None], cache: Path) -> Path:
    """The public authorities, the system's, the environment's, and those at the paths that these settings give."""
    found = [pem for path in (certifi.where(), *_SYSTEM_BUNDLES) for pem in _certificates(Path(path))]
    for setting, paths in {**{name: os.environ.get(name) for name in _VARIABLES}, **configured}.items():
        own = [
            pem for path in (paths or "").split(":") if path for pem in _certificates(Path(os.path.expanduser(path)))
        ]
        if paths and not own:
            log.warning(f"Ignoring {setting}: there is no readable PEM certificate at {paths}.")
        found += own
    text = "\n".join(dict.fromkeys(found)) + "\n"
    bundle = cache / "certificates" / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.pem"
    bundle.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(bundle, text)
    return bundle


def _certificates(path: Path) -> list[str]:
    files = sorted(path.glob("*")) if os.path.isdir(path) else [path]
    readable = [file for file in files if os.path.isfile(file) and os.access(file, os.R_OK)]
    return [pem for file in readable for pem in _CERTIFICATE.findall(file.read_text(encoding="ascii", errors="ignore"))]
