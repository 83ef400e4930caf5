"""What a Python interpreter is, which packages and frameworks it has, and which libraries it starts with."""

import re
from pathlib import Path

from packaging.version import Version

from hvdkit.errors import InputError
from hvdkit.probe.run import Reply, ask
from hvdkit.process import TIMED_OUT, Environ, capture
from hvdkit.record import Record

# The distributions, on PyPI or conda-forge, that provide each framework.
FRAMEWORKS = {
    "tensorflow": ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tf-nightly"),
    "pytorch": ("torch", "pytorch", "pytorch-cpu", "pytorch-gpu"),
}
FRAMEWORK_DISTRIBUTIONS = [name for names in FRAMEWORKS.values() for name in names]
_NCCL_BOUND = re.compile(r'(?:Requires-Dist: nvidia-nccl-cu|"nccl )[^;"\n]*?[>=~]= ?(\d+\.\d+(?:\.\d+)?)')


class Distribution(Record):
    version: str
    folder: Path


class Interpreter(Record):
    path: Path
    version: str
    abi: str
    prefix: Path
    site_packages: Path
    headers: Path
    distributions: dict[str, Distribution]


def probe_interpreter(python: Path, env: Environ) -> Interpreter:
    reply = ask([python], "distributions", env=env)
    if not reply.answers:
        raise InputError(f"{python} is not a working Python interpreter: {reply.output}")
    return Interpreter(path=python, **reply.answers[0])


def cuda_release(python: Interpreter, framework: str) -> str | None:
    """The CUDA version that the framework was built with, read from its files, since importing it takes seconds."""
    folder = next(python.distributions[name].folder for name in FRAMEWORKS[framework] if name in python.distributions)

    def search(files: str, pattern: str) -> str | None:
        matches = (re.search(pattern, path.read_text(encoding="utf-8")) for path in folder.glob(files))
        return next((match[1] for match in matches if match), None)

    if framework == "pytorch":
        return search("torch/version.py", r"(?m)^cuda\b.*= '(\d+\.\d+)")
    record = "tensorflow/python/platform/build_info.py"
    # Recent releases record only that they are CUDA builds; their requirements still name the major version.
    return search(record, r"'is_cuda_build', (True)") and (
        search(record, r"'cuda_version', '(\d+\.\d+)") or search("tensorflow-*/METADATA", r"nvidia-cudnn-cu(\d+)")
    )


def oldest_nccl(python: Interpreter) -> str | None:
    """The highest of the lower bounds that the frameworks' wheels or conda packages state."""
    names = [name for name in FRAMEWORK_DISTRIBUTIONS if name in python.distributions]
    files = [path for name in names for path in python.distributions[name].folder.glob(f"{name}-*/METADATA")]
    files += [
        path for name in ("libtorch", "pytorch", "tensorflow") for path in python.prefix.glob(f"conda-meta/{name}*")
    ]
    bounds = (_NCCL_BOUND.search(path.read_text(encoding="utf-8", errors="replace")) for path in files)
    return max((bound[1] for bound in bounds if bound), key=Version, default=None)


class Installation(Interpreter):
    packages: dict[str, Path]  # the folder of each package that was asked for and found
    user_site: Path
    behind_user_site: dict[str, Distribution]  # those that come after the user's site-packages on sys.path
    extension_suffix: str
    program: Path  # the real executable, where `path` is a wrapper script or a link
    loader_variables: dict[str, str]  # the LD_* variables that it runs with
    libraries: list[Path]  # loaded before any script runs


def probe_installation(python: Path, packages: list[str], env: Environ, timeout: float) -> Installation | Reply:
    """The installation; or, if the interpreter crashed or hung, its exit code and output."""
    reply = ask([python], "distributions", *packages, env=env, timeout=timeout)
    if reply.answers:
        return Installation(path=python, **reply.answers[0])
    if reply.exit_code < 0 or reply.exit_code == TIMED_OUT or "error while loading shared" in reply.output:
        return reply
    done = capture([python, "-V"], env, timeout)
    said = (done.stdout + done.stderr).strip().partition("\n")[0]
    version = re.match(r"Python (\d+)\.(\d+)", said)
    if version and (int(version[1]), int(version[2])) >= (3, 6):
        return reply
    raise InputError(f"{python} is not Python 3.6 or later" + (f": it says '{said}'." if said else "."))
