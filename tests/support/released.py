"""What the releases offered and stored. They wrote `tests/released/interface.yml` and `stored/` themselves."""

import json
import os
import shutil
from pathlib import Path

import yaml

from hvdkit.probe.checksums import checksums_of, write_checksums
from support.commands import ROOT

COMMITS = ["f125e5a", "6653940"]
STORED = ROOT / "tests" / "released" / "stored"
INTERFACE = yaml.safe_load((STORED.parent / "interface.yml").read_text())

MODULE = "horovod/0.28.1-full-openmpi"
EARLIER_BUILD, LIVE_BUILD = f"{MODULE}-20261201.4f2a", f"{MODULE}-20261202.9c01"


def restore_prefix(folder):
    """The stored prefix, as if it had been installed in `folder`. Its builds lack only their `env`."""
    shutil.copytree(STORED / "prefix", folder, symlinks=True)
    for path in folder.rglob("*"):
        if path.is_file() and not path.is_symlink():
            path.write_text(path.read_text().replace("/sw/horovod", str(folder)))
    for second, mark in enumerate(sorted(folder.glob("was-live/*"))):  # git keeps no times, and these give the order
        os.utime(mark, (second, second))
    return folder


def restore_prefix_0_2(root):
    """As `root/horovod`: two builds of a stack, the newer one live, and one build in the user's `root/venv`.

    The stack's builds lack their `env`, and the virtual environment has only a stand-in for Horovod.
    """
    prefix = shutil.copytree(STORED / "prefix-0.2", root / "horovod", symlinks=True)
    (prefix / "usage").mkdir(0o755)
    for path in prefix.rglob("*"):
        if path.is_file() and not path.is_symlink():
            path.write_text(path.read_text().replace("/sw/", f"{root}/"))
    for build in prefix.glob("builds/*"):
        manifest = json.loads((build / "manifest.json").read_text())
        files = [*build.glob("activate.*"), *build.glob("module*")]
        if manifest["spec"]["python"]:
            packages = Path(manifest["plan"]["environment"]["site_packages"])
            label = f"horovod-{manifest['python_packages']['horovod']}.dist-info/METADATA"
            for path in (packages / "horovod/__init__.py", packages / label, root / "venv/bin/horovodrun"):
                path.parent.mkdir(parents=True)
                path.write_text("# of 0.2")
            files.append(packages / "horovod/__init__.py")
        write_checksums(build, checksums_of(files))
    return prefix


def key_paths(data, parent=""):
    """Every key of a JSON value, as in `builds.module`."""
    if isinstance(data, list):
        return {path for item in data for path in key_paths(item, parent)}
    if isinstance(data, dict):
        return {path for key, value in data.items() for path in (parent + key, *key_paths(value, f"{parent}{key}."))}
    return set()


def assert_has_released_keys(command, output):
    assert set(INTERFACE["json_keys"][command]) - key_paths(output) == set(), command
