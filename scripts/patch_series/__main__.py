"""Edit Horovod's patches as git commits. docs/develop.md shows how."""

import argparse
import sys
import tempfile
from pathlib import Path

from hvdkit.errors import StepError
from hvdkit.install.source import fetch_archive
from hvdkit.install.sources import Sources
from hvdkit.journal import Journal
from hvdkit.plan.recipe import FOLDER
from hvdkit.site.folders import Folders
from hvdkit.site.model import Site
from patch_series.series import SeriesError
from patch_series.tree import checkout, export


def source_archive() -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        return fetch_archive(Sources(Folders.choose(Site()).cache, Site().mirrors), Journal(Path(scratch, "log")))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/patches", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in {
        "checkout": "make DIR a git tree of the source archive, with a commit for each patch",
        "export": "fold DIR's commits into recipes/horovod/, and bring DIR up to date with what has changed there",
    }.items():
        commands.add_parser(name, help=summary, description=summary).add_argument("folder", metavar="DIR", type=Path)
    options = parser.parse_args()
    folder = options.folder.absolute()
    try:
        if options.command == "checkout":
            checkout(source_archive(), FOLDER, folder)
            print(f"Commit your changes in {folder}, then run: scripts/patches export {folder}")
        else:
            print("\n".join(export(folder, FOLDER)) or "The recipe is unchanged.")
    except (SeriesError, StepError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
