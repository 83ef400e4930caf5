"""The whole of `hvdkit install`: environment, compile, audit, publish."""

import contextlib
import importlib.metadata
import logging
import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.install.audit import activated_env, audit
from hvdkit.install.environment import conda_packages, mpi_wheels
from hvdkit.install.folders import check_folders, hierarchy_folder, scratch_folder
from hvdkit.install.like import warn_of_differences
from hvdkit.install.pins import Pins
from hvdkit.install.prepare import Prepared, prepare
from hvdkit.install.pypi import install_wheels
from hvdkit.install.request import Request
from hvdkit.install.routes import route_named
from hvdkit.install.routes.route import Route, compile_jobs
from hvdkit.install.sources import Sources
from hvdkit.install.tool_copy import publish_tool, published_site
from hvdkit.install.urls import installed_urls
from hvdkit.jobs.launch import launch_alone
from hvdkit.journal import Journal
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import patches, recipe, source_digest
from hvdkit.plan.resolve import Resolved, resolve
from hvdkit.plan.target import Places
from hvdkit.probe.interpreter import probe_interpreter
from hvdkit.probe.virtual_environment import build_of
from hvdkit.process import Words, capture
from hvdkit.publish.benchmarks import supply_benchmarks
from hvdkit.publish.build_folders import damage
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.own_environment import copy_into_environment, outgrown_by
from hvdkit.publish.prefix import Prefix
from hvdkit.publish.render import write_entry_points
from hvdkit.publish.sbom.write import write_sbom
from hvdkit.record import digest
from hvdkit.settings import Setting, applied, prepend

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Installed:
    manifest: Manifest
    built: bool  # False where it was up to date


def install(request: Request) -> Installed:
    route = route_named(request.spec.via)
    expected = resolve(request.site, request.spec, Places())
    check_folders(request.folders, expected.plan)
    route.check(request, expected.plan)
    if (environment := expected.plan.environment).copied_to and (under := build_of(environment.python.parents[1])):
        raise InputError(f"{environment.python} belongs to a build, which never changes. Give --like {under}")
    prefix = Prefix(request.folders.prefix)
    in_hierarchy = hierarchy_folder(expected.target, request.folders)
    for warning in expected.plan.warnings:
        log.warning(warning)
    warn_of_differences(request.earlier_plan, expected.plan)
    fingerprint = _fingerprint(expected, route)
    with prefix.installing():
        users_site = published_site(prefix.path.resolve(), request.site.file)
        is_a_trial = _is_a_trial(request.site.file, users_site, prefix)
        if is_a_trial and in_hierarchy not in prefix.hierarchy.folders():
            in_hierarchy = None
        with prefix.locked():
            alike = (each for each in reversed(prefix.manifests()) if each.fingerprint == fingerprint)
            fit = [each for each in alike if _is_up_to_date(each, request, prefix)]
            if manifest := next(filter(prefix.is_live, fit), fit[0] if fit else None):
                prefix.link(manifest, None if is_a_trial else in_hierarchy)
                if not is_a_trial:
                    prefix.lifecycle.change(manifest.build, trial=False)
        built = manifest is None
        if manifest is None:
            with _new_build(request, route, expected, fingerprint, prefix) as manifest:
                prefix.publish(manifest, in_hierarchy, is_a_trial)
        with prefix.locked():
            _update_the_users_environment(manifest, prefix)
        sources = Sources(request.folders.cache, request.site.mirrors, request.offline)
        publish_tool(prefix.path.resolve(), users_site, sources)
        if built and "tensorflow" in manifest.plan.environment.frameworks:
            supply_benchmarks(request.site, prefix.path, bundle=request.offline)
        return Installed(manifest, built)


def _is_a_trial(site_file: Path | None, users_site: Path | None, prefix: Prefix) -> bool:
    if site_file is None or users_site is None or site_file.resolve() == users_site.resolve():
        return False
    publish = shlex.join(["install", "-m", "644", str(site_file), str(prefix.path / "site.toml")])
    log.info(f"Users' jobs keep the site file {users_site}. To give them this one: {publish}")
    return True


@contextlib.contextmanager
def _new_build(
    request: Request, route: Route, expected: Resolved, fingerprint: str, prefix: Prefix
) -> Iterator[Manifest]:
    """Its folder is deleted again unless the block publishes it."""
    folder = prefix.new_folder(expected.plan.module).resolve()
    journal = Journal(prefix.logs / f"{folder.name}.log")
    try:
        with scratch_folder(request.folders.build) as scratch:
            places = Places(folder, folder if route.keeps_toolchain else scratch)
            manifest = _build(request, route, places, expected, fingerprint, journal)
        journal.step("Publishing")
        shutil.move(journal.path, folder / "install.log")
        yield manifest
    finally:
        if not (folder / "manifest.json").exists():
            shutil.rmtree(folder, ignore_errors=True)


def _update_the_users_environment(new: Manifest, prefix: Prefix) -> None:
    """A build for it waits for `verify` like any other, unless the live one can't work there."""
    live, packages = prefix.live_build(new.module), new.plan.environment.copied_to
    if not packages or not isinstance(live, Manifest):
        return
    # The user may have put another Horovod there; or it is a second environment of the same name.
    if live.build == new.build or live.plan.environment.copied_to != packages:
        copy_into_environment(new)
    elif why := outgrown_by(live):
        log.info(f"Switching from {live.build} at once, because {why}.")
        prefix.switch(new)


def _fingerprint(expected: Resolved, route: Route) -> str:
    """A hash of all that goes into a build, except the versions that its stack leaves open."""
    plan, stack = expected.plan, expected.spec.stack_content
    return digest(
        plan.model_dump(exclude={"build_env", "run_env", "warnings"}),
        [applied(settings) for settings in (plan.build_env, plan.run_env, expected.target.modules.settings)],
        stack and stack.model_dump(exclude={"path", "gloo", "horovod", "warnings"}, exclude_defaults=True),
        source_digest(),
        route.recipe_digest(),
    )


def _is_up_to_date(manifest: Manifest, request: Request, prefix: Prefix) -> bool:
    """For a build with the request's fingerprint."""
    if request.upgrade or not request.wheel_cache or not request.pins.agree_with(Pins.of(manifest)):
        return False
    if manifest.audit.skipped_on_request and not request.skip_ranks:
        return False
    if prefix.is_retired(manifest):
        return False
    if found := damage(manifest):
        log.warning(f"{manifest.build} is damaged, so it isn't used again: {found}.")
    return not found


def _build(
    request: Request, route: Route, places: Places, expected: Resolved, fingerprint: str, journal: Journal
) -> Manifest:
    prepared = prepare(request, places, journal)
    compiled = route.compile(prepared, request)
    plan, target, stack = compiled.plan, prepared.target, request.spec.stack_content

    build = f"horovod/{places.folder.name}"
    write_entry_points(places.folder, build, plan, target.modules.settings)
    env = activated_env(places.folder / "activate.sh")
    launcher = None if request.skip_ranks else launch_alone(plan.mpi, target.entry)
    with installed_for_audit(compiled.wheel, prepared) as for_audit:
        report = audit(plan, applied(for_audit, env), launcher, journal, places.folder)
    write_bytecode(plan, prepared, request.jobs or compile_jobs())

    python = probe_interpreter(prepared.python.path, env)
    manifest = Manifest(
        build=build,
        folder=places.folder,
        created=datetime.now(timezone.utc),
        fingerprint=fingerprint,
        hvdkit=importlib.metadata.version("hvdkit"),
        site_file=request.site.file,
        site=request.site.shareable(),
        stack_file=stack.path if stack else None,
        patches=list(patches()),
        abilities=recipe().abilities,
        source_digest=source_digest(),
        conda_packages=conda_packages(python.prefix),
        python_packages={name: found.version for name, found in sorted(python.distributions.items())},
        python_urls=installed_urls(python.site_packages) if stack else {},
        toolchain_packages=conda_packages(places.toolchain),
        mpi_wheels=mpi_wheels(plan.mpi),
        spec=expected.spec.without_passwords(),
        plan=plan,
        site_settings=target.modules.settings,
        audit=report,
        **compiled.manifest_entries,
    )
    write_sbom(manifest, python, places)
    return manifest


@contextlib.contextmanager
def installed_for_audit(wheel: Path | None, prepared: Prepared) -> Iterator[list[Setting]]:
    """Yields what the audit needs, beyond the module's settings, to find this Horovod."""
    environment, python = prepared.plan.environment, prepared.python

    def install(packages: list[str], *options: str | Path) -> None:
        if packages:
            sources = replace(prepared.sources, refresh=False)
            install_wheels(packages, python.path, sources, prepared.journal, "--no-deps", *options)

    missing = [name for name in recipe().requirements if name not in python.distributions]
    if wheel is None:
        yield []
    elif environment.copied_to:
        # A user's environment is touched only after the audit has passed, so a failure has nothing to undo.
        staged = prepared.target.places.scratch / "staged"
        install([str(wheel)], "--target", environment.site_packages)
        install(missing, "--target", staged)
        yield [prepend("PYTHONPATH", staged, "")]
        install(missing)
    else:
        install([*missing, str(wheel)], *([f"--target={environment.site_packages}"] if environment.shared else []))
        yield []


def write_bytecode(plan: Plan, prepared: Prepared, jobs: int) -> None:
    """For all of a stack; but in a Python that hvdkit didn't make, only for Horovod."""
    if os.environ.get("HVDKIT_BYTECODE") == "off":
        return
    environment, python = plan.environment, prepared.python
    folder = environment.site_packages if environment.users_own else python.site_packages.parent
    prepared.journal.step("Writing Python's bytecode")
    words: Words = [python.path, "-I", "-W", "ignore", "-m", "compileall", "-qq", "-j", str(jobs), folder]
    # The exit code says nothing: packages ship templates and test files that are not valid Python.
    capture(words, prepared.target.env, timeout=3600)
