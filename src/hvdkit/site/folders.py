"""The three folders that hvdkit writes to, each of which can be moved off a small home quota."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from hvdkit.site.model import Site
from hvdkit.site.values import absolute


@dataclass(frozen=True)
class Folders:
    prefix: Path  # what is published
    cache: Path  # downloads and built wheels; can be deleted at any time
    build: Path  # scratch space while compiling

    @classmethod
    def choose(
        cls, site: Site, prefix: Path | None = None, cache: Path | None = None, build: Path | None = None
    ) -> "Folders":
        """An option wins over its environment variable, and that over the site file."""

        def first(option: Path | None, variable: str, declared: Path | None, default: str) -> Path:
            return absolute(option or os.environ.get(variable) or declared or default)

        return cls(
            prefix=first(prefix, "HVDKIT_PREFIX", site.prefix, platformdirs.user_data_dir("hvdkit")),
            cache=first(cache, "HVDKIT_CACHE_DIR", site.cache_dir, platformdirs.user_cache_dir("hvdkit")),
            build=first(build, "HVDKIT_BUILD_DIR", site.build_dir, tempfile.gettempdir()),
        )
