"""Unprivileged users. Where the tests don't run as root, each is the tests' own user with another home."""

import os
import pwd
import re

from support.commands import run

_NETWORK = re.compile(r"(?i).*_proxy|SSL_CERT_.*|REQUESTS_CA_BUNDLE|PIP_(CERT|INDEX_URL)|UV_DEFAULT_INDEX")


class User:
    def __init__(self, name, home, path):
        self.name, self.home = name, home
        home.mkdir(mode=0o700)
        self.env = {key: value for key, value in os.environ.items() if _NETWORK.fullmatch(key)}
        self.env |= {"HOME": home, "USER": name, "PATH": path, "LANG": "C.UTF-8", "HVDKIT_BENCHMARKS": "none"}
        self.env |= {"UV_LINK_MODE": "hardlink", "HVDKIT_BYTECODE": "off"}
        self.own(home)

    def own(self, path):
        if os.geteuid() == 0:
            run("chown", "-R", "--no-dereference", f"{self.name}:", path)
        return path

    def folder(self, path):
        path.mkdir(mode=0o700)
        return self.own(path)

    def command(self, *words, env=None, groups=None):
        """With none of the tests' own variables."""
        account = pwd.getpwnam(self.name)
        become = ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}"]
        become.append(f"--groups={groups}" if groups else "--clear-groups")
        variables = [f"{key}={value}" for key, value in (self.env | (env or {})).items() if value is not None]
        return [*(become if os.geteuid() == 0 else []), "env", "-i", *variables, *words]

    def run(self, *words, env=None, cwd=None, **options):
        return run(*self.command(*words, env=env), cwd=cwd or self.home, **options)
