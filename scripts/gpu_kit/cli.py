"""The command line. Exit 0: all went well. Exit 1: a stage failed, or there is no GPU. Exit 2: bad usage."""

import argparse
import sys
from pathlib import Path

INSTALL_OPTIONS = ("--cuda", "--cuda-arch", "--nccl", "--compiler", "--jobs")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="gpu-kit", description="Prove Horovod with NCCL on a node with no network.")
    commands = top.add_subparsers(dest="command", required=True)

    pack = commands.add_parser("pack", help="gather what the node needs, on a machine with a network")
    pack.add_argument("kit", metavar="DIR", type=Path)
    pack.add_argument(
        "--python-version",
        metavar="3.12",
        action="append",
        help="the node's; can be repeated (default: every version that hvdkit supports)",
    )

    run = commands.add_parser("run", help="build and check, on the GPU node")
    run.add_argument("kit", metavar="DIR", type=Path)
    run.add_argument("--python", default=sys.executable, help="the Python that has PyTorch (default: python3)")
    run.add_argument("--results", metavar="DIR", type=Path, default="gpu-kit-results", help="default: %(default)s")
    run.add_argument("--work", metavar="DIR", type=Path, help="work here and keep it, so that a rerun needn't compile")
    run.add_argument("--seconds", type=_positive, default=570, help="limit for the whole run (default: %(default)s)")
    run.add_argument("--only", metavar="STAGES", default="", help="these, between commas, and those that they need")
    for option in INSTALL_OPTIONS:
        run.add_argument(option, dest=option, metavar="VALUE", help="as for `hvdkit install`")
    return top


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def main() -> int:
    arguments = parser().parse_args()
    kit = arguments.kit.absolute()
    if arguments.command == "pack":
        from .pack import pack

        return pack(kit, arguments.python_version)
    if sys.version_info < (3, 10):  # noqa: UP036 - this is the node's Python
        parser().error("the kit needs Python 3.10 or later as python3")
    if not (kit / "kit.json").is_file():
        parser().error(f"{kit} is not the result of a finished `gpu-kit pack`: it has no kit.json")
    from .run import run

    for_install = {option: value for option in INSTALL_OPTIONS if (value := getattr(arguments, option))}
    stages = arguments.only.replace(",", " ").split()
    return run(
        kit, arguments.python, for_install, arguments.results.absolute(), arguments.work, arguments.seconds, stages
    )
