"""Solves and installs conda packages, with no conda on the machine."""

import asyncio
import contextlib
import hashlib
import json
import logging
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import rattler
from rattler import RepoDataRecord
from rattler.package_cache import PackageCache, ValidationMode
from rattler.package_streaming import download_to_path

from hvdkit.files import write_atomically
from hvdkit.install.pins import MPI_PACKAGES, Pins
from hvdkit.install.sources import Sources
from hvdkit.install.stack_wheels import newest_python_with_wheels
from hvdkit.journal import Journal, redact
from hvdkit.plan.recipe import recipe
from hvdkit.plan.stack_cuda import cuda_of_stack
from hvdkit.plan.stack_packages import examine_stack, upper_bounds
from hvdkit.process import variables_set
from hvdkit.site.tools import PACKAGED_CUDA
from hvdkit.spec.packages import conda_pin, spelt_for_rattler
from hvdkit.spec.stack import Stack

log = logging.getLogger(__name__)

_ADVICE_ON_DEFAULTS = (
    "\nconda-forge stands in for the channel `defaults`, whose builds it doesn't have. "
    "List only what you asked for: conda env export --from-history"
)


@contextlib.contextmanager
def _as_step_failure(journal: Journal, advice: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rattler's errors have no base class of their own
        raise journal.failure((str(error).strip() or type(error).__name__) + advice) from error


def _client(sources: Sources) -> rattler.Client:
    config = rattler.Config.from_toml("tls-no-verify = true" if sources.condarc.ssl_verify is False else "")
    # Rattler has no option for a file of certificates, but reads the environment when it makes a client.
    with variables_set(sources.conda_variables()):
        return rattler.Client.from_config(config)


def _channel_of(spec: str) -> str:
    """The channel in `conda-forge::numpy` or `conda-forge/linux-64::numpy`."""
    return re.sub(r"/(noarch|linux-\w+)$", "", spec.rpartition("::")[0])


def _on_mirror(spec: str, sources: Sources) -> str:
    """A spec must name its channel by the URL that the solver has for it."""
    channel = _channel_of(spec)
    return f"{sources.channels([channel])[0]}::{spec.rpartition('::')[2]}" if channel else spec


def solve(
    specs: Sequence[str],
    channels: list[str],
    sources: Sources,
    journal: Journal,
    constraints: Sequence[str] = (),
    cuda: str | None = None,
) -> list[RepoDataRecord]:
    journal.write(f"Solving for {', '.join(specs)}")
    # conda also searches a channel that only a spec names.
    channels = [*channels, *filter(None, map(_channel_of, specs))]
    specs = [_on_mirror(spelt_for_rattler(spec), sources) for spec in specs]
    constraints = [spelt_for_rattler(spec) for spec in constraints]
    locations, client = sources.channels(channels), _client(sources)
    if sources.condarc.ssl_verify is False:
        log.warning("conda's ssl_verify is false, so the certificates of conda channels are not checked.")
    # The compute nodes decide whether there is a GPU, not the node that builds.
    virtual = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    virtual = [package for package in virtual if not package.name.normalized.startswith("__cuda")]
    if cuda:
        virtual.append(
            rattler.GenericVirtualPackage(
                rattler.PackageName("__cuda"), rattler.Version(cuda), rattler.BuildString("0")
            )
        )

    def attempt(refresh: bool) -> list[RepoDataRecord]:
        config = rattler.SourceConfig(cache_action="no-cache" if refresh else "cache-or-fetch")
        gateway = rattler.Gateway(sources.cache / "conda" / "repodata", default_config=config, client=client)
        return asyncio.run(rattler.solve(locations, specs, gateway, virtual_packages=virtual, constraints=constraints))

    if not sources.refresh:
        with contextlib.suppress(Exception):  # the cached index may be damaged, or too old to have a package
            return attempt(refresh=False)
    with _as_step_failure(journal, _ADVICE_ON_DEFAULTS if "defaults" in channels else ""):
        return attempt(refresh=True)


def solve_stack(
    stack: Stack, mpi_packages: list[str], mpi_abi: list[str], pins: Pins, sources: Sources, journal: Journal
) -> list[RepoDataRecord]:
    """Solve with a packaged MPI; or else for the ABI of the site's, leaving out any MPI that the solver adds."""
    listed = examine_stack(stack)
    specs, held = [*stack.conda], [*pins.conda.values(), *upper_bounds(listed)]
    if "." not in listed.python.version:
        specs.append(pins.conda.get("python") or _python_up_to(newest_python_with_wheels(stack, sources, journal)))
    # The frameworks load the C++ runtime first, and the system's may be older than the compiler's.
    specs += [] if listed.names & {"libstdcxx", "libstdcxx-ng"} else ["libstdcxx"]
    release = cuda_of_stack(stack, listed).release
    cuda = release and PACKAGED_CUDA.get(release, f"{release}.9")
    if mpi_packages:
        return solve([*specs, *mpi_packages], stack.channels, sources, journal, held, cuda)
    specs = [spec for spec in specs if conda_pin(spec)[0] not in MPI_PACKAGES | {"mpi"}]
    records = solve(specs, stack.channels, sources, journal, [*mpi_abi, *held], cuda)
    solved = {record.name.normalized: record for record in records}
    needed: dict[str, RepoDataRecord] = {}
    pending = [conda_pin(spec)[0] for spec in specs]
    while pending:
        name = pending.pop()
        if name in solved and name not in needed and name not in MPI_PACKAGES:
            needed[name] = solved[name]
            pending += [conda_pin(spec)[0] for spec in solved[name].depends]
    return list(needed.values())


def _python_up_to(release: str) -> str:
    """A range, because the stack's conda packages may need an older Python than its wheels do."""
    return f"python >={recipe().supported['python'][0]},<={release}.99"


def add_to_channel(records: list[RepoDataRecord], channel: Path, sources: Sources, journal: Journal) -> None:
    """Download packages into a local channel, with the metadata that they were solved with."""
    client = _client(sources)
    for subdir in {"noarch", *(record.subdir for record in records)}:
        index = channel / subdir / "repodata.json"
        index.parent.mkdir(parents=True, exist_ok=True)
        empty: dict[str, dict[str, object]] = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}}
        content = json.loads(index.read_bytes()) if index.exists() else empty
        for record in (record for record in records if record.subdir == subdir):
            path = index.parent / record.file_name
            if not path.exists() or hashlib.sha256(path.read_bytes()).digest() != record.sha256:
                journal.progress(f"Downloading {record.file_name}")
                with _as_step_failure(journal):
                    asyncio.run(download_to_path(client, record.url, path))
            entry = {key: value for key, value in json.loads(record.to_json()).items() if key not in ("url", "channel")}
            content["packages.conda" if path.suffix == ".conda" else "packages"][path.name] = entry
        write_atomically(index, json.dumps(content))


@contextlib.contextmanager
def _cleared_on_failure(root: Path) -> Iterator[None]:
    """Rattler's threads go on linking for a moment after an error or Ctrl-C, and would bring the folder back."""
    try:
        yield
    except BaseException:
        for _ in range(30):
            shutil.rmtree(root, ignore_errors=True)
            time.sleep(1)
            if not root.exists():
                break
        raise


def install(records: list[RepoDataRecord], root: Path, sources: Sources, journal: Journal) -> None:
    megabytes = sum(record.size or 0 for record in records) >> 20
    journal.progress(f"Downloading and linking {len(records)} conda packages ({megabytes} MiB, less what is cached)")
    client, checked = _client(sources), ValidationMode.full()
    cache = PackageCache.new_layered([sources.cache / "conda" / "packages"], validation_mode=checked)
    # Copy the files: through a hard link, damage to the cache would reach published builds.
    config = rattler.Config.from_toml("allow-hard-links = false\nrun-post-link-scripts = 'insecure'")
    with _as_step_failure(journal), _cleared_on_failure(root):
        asyncio.run(
            rattler.install(records, root, package_cache=cache, config=config, client=client, show_progress=False)
        )
    for record in root.glob("conda-meta/*.json"):  # everyone can read these, and a URL may hold a password
        record.write_text(redact(record.read_text(encoding="utf-8")), encoding="utf-8")
