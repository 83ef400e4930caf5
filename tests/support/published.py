"""Modules that are published for real, with no Horovod inside: job scripts and reports never load it."""

from datetime import datetime, timezone

import pytest

from hvdkit.plan.recipe import patches, recipe, source_digest
from hvdkit.plan.resolve import resolve
from hvdkit.plan.target import Places
from hvdkit.publish.manifest import Audit, Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.publish.render import write_entry_points
from hvdkit.settings import assign
from hvdkit.site.file import load_site
from hvdkit.site.model import Site
from hvdkit.spec.options import BuildOptions
from hvdkit.spec.spec import Spec
from support.commands import hvdkit


def resolved(site, **options):
    return resolve(site, Spec().with_options(BuildOptions(**options)), Places())


def delete(prefix, build):
    hvdkit("remove", build.build, "--yes", "--force", "--prefix", prefix.path)


@pytest.fixture(scope="session")
def default_build():
    return resolved(Site())


@pytest.fixture(scope="session")
def plan(default_build):
    return default_build.plan


@pytest.fixture
def prefix(tmp_path):
    return Prefix(tmp_path / "prefix")


@pytest.fixture
def publish(default_build, prefix):
    def publish(options=None, **changes):
        """With `options`, it is planned for the site file in the prefix. `changes` replace parts of the plan."""
        site = Site() if options is None else load_site(prefix.path / "site.toml")
        build = default_build if options is None else resolved(site, **options)
        with prefix.installing():
            folder = prefix.new_folder(changes.get("module", build.plan.module))
            run_env = [assign("HVDKIT_BUILD", folder, ""), *([] if options is None else build.plan.run_env[1:])]
            planned = build.plan.model_copy(update={"run_env": run_env, **changes})
            write_entry_points(folder, f"horovod/{folder.name}", planned, [])
            manifest = Manifest(
                build=f"horovod/{folder.name}",
                folder=folder,
                created=datetime.now(timezone.utc),
                plan=planned,
                audit=Audit(ranks="skipped", extensions={}, libraries=[]),
                spec=build.spec.without_passwords(),
                site_file=site.file,
                site=site.shareable(),
                source_digest=source_digest(),
                fingerprint="",
                hvdkit="",
                patches=list(patches()),
                abilities=recipe().abilities,
                conda_packages=[],
                python_packages={},
                site_settings=[],
            )
            prefix.publish(manifest, build.target.entry.modulepath)
        return manifest

    return publish
