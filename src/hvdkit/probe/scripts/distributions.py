"""Prints this interpreter's version and the distributions that it sees, without importing any of them."""

import json
import os
import platform
import re
import sys
import sysconfig
from typing import Dict


def distributions() -> Dict[str, Dict[str, str]]:
    found: Dict[str, Dict[str, str]] = {}
    for folder in filter(os.path.isdir, sys.path):
        for entry in sorted(os.listdir(folder)):
            match = re.fullmatch(r"([^-]+)-([^-]+)(-py.*)?\.(dist|egg)-info", entry)
            if match:
                name = re.sub(r"[_.]+", "-", match.group(1)).lower()
                found.setdefault(name, {"version": match.group(2), "folder": folder})
    return found


if __name__ == "__main__":
    answer = {
        "version": platform.python_version(),
        "abi": sysconfig.get_config_var("SOABI"),
        "prefix": sys.prefix,
        "site_packages": sysconfig.get_path("platlib"),
        "headers": sysconfig.get_path("include"),
        "distributions": distributions(),
    }
    print("<hvdkit>" + json.dumps(answer) + "</hvdkit>")
