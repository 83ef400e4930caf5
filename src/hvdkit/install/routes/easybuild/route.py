"""`install --via easybuild` has the user's own `eb` compile Horovod. `hvdkit easybuild` only writes the easyconfig."""

from pathlib import Path

from hvdkit.errors import InputError, StepError
from hvdkit.install.folders import scratch_folder
from hvdkit.install.prepare import Prepared
from hvdkit.install.request import Request
from hvdkit.install.routes.easybuild.easyconfig import (
    NAME,
    TEMPLATES,
    Written,
    easybuild_version,
    eb_env,
    find_eb,
    write_easyconfig,
)
from hvdkit.install.routes.easybuild.on_external_modules import check_plan, write_with_external_modules
from hvdkit.install.routes.easybuild.on_toolchain import easyconfig_on
from hvdkit.install.routes.outside import horovod_under, new_folder, prepared_folder, with_horovod_at
from hvdkit.install.routes.route import Compiled, compile_jobs
from hvdkit.plan.plan import Plan
from hvdkit.publish.manifest import EasyBuildInstallation
from hvdkit.record import digest
from hvdkit.site.modules import module_command
from hvdkit.spec.options import BuildOptions


class EasyBuildRoute:
    keeps_toolchain = True  # the easyconfig and the run paths name it

    def check(self, request: Request, plan: Plan) -> None:
        check_plan(plan, request.folders.prefix)
        easybuild_version()
        if module_command() is None:
            raise InputError("EasyBuild needs Lmod or Environment Modules, and this shell has neither.")

    def recipe_digest(self) -> str:
        return digest([path.read_text(encoding="utf-8") for path in sorted(TEMPLATES.iterdir())])

    def compile(self, prepared: Prepared, request: Request) -> Compiled:
        plan, journal, root = prepared.plan, prepared.journal, prepared.target.places.folder / "easybuild"
        written, version = write_with_external_modules(prepared), easybuild_version()
        env, jobs = eb_env(), request.jobs or compile_jobs()
        env["MODULEPATH"] = ":".join(filter(None, [str(written.modulepath), env.get("MODULEPATH")]))
        journal.step(f"Compiling Horovod {plan.horovod} with {plan.mpi.title} in EasyBuild {version}, {jobs} at a time")
        with scratch_folder(request.folders.build) as scratch:
            try:
                journal.run([find_eb(), written.path, *_options(root, scratch), f"--max-parallel={jobs}"], env)
            except StepError as error:
                # EasyBuild prints only where the compiler's messages are, and that is about to be deleted.
                logs = sorted(scratch.glob("**/run-shell-cmd-output/*/out.txt"), key=lambda path: path.stat().st_mtime)
                output = "".join(path.read_text(encoding="utf-8", errors="replace") for path in logs[-1:])
                journal.write(output)
                raise StepError(str(error), output + error.output, error.log) from error
        installed = horovod_under(root / "software" / written.easyconfig.module)
        if installed is None:
            raise journal.failure(f"EasyBuild left no Horovod in {root / 'software' / NAME}")
        plan = with_horovod_at(plan, installed, "Horovod, as EasyBuild installed it", written.run_settings)
        record = EasyBuildInstallation(easybuild=version, easyconfig=written.path, prefix=installed.parents[3])
        return Compiled(plan, manifest_entries={"easybuild": record})


def _options(root: Path, scratch: Path) -> list[str]:
    """A rebuild would overwrite the site's installation of that name, so all goes where no other build has anything."""
    return [
        f"--installpath={root}",
        f"--installpath-software={root / 'software'}",
        f"--installpath-modules={root / 'modules'}",
        f"--repositorypath={root / 'easyconfigs'}",
        "--repository=FileRepository",
        "--module-naming-scheme=EasyBuildMNS",
        f"--buildpath={scratch}",
        f"--sourcepath={scratch}",
        f"--tmpdir={scratch}",
        "--rebuild",
        "--disable-job",
        "--disable-read-only-installdir",  # or `hvdkit remove` couldn't delete it
        "--skip-sanity-check",  # the audit checks more, and knows what to do on a node that can't start ranks
    ]


def write_for_toolchain(framework_easyconfig: str, options: BuildOptions, folder: Path | None) -> Written:
    easyconfig = easyconfig_on(framework_easyconfig, options)
    folder = (folder or Path(f"easybuild-{easyconfig.version.partition('-')[2]}")).expanduser().resolve()
    with new_folder(folder):
        return Written(easyconfig, write_easyconfig(easyconfig, folder))


def write_for_request(request: Request, folder: Path | None) -> tuple[Plan, Written]:
    with prepared_folder(request, folder, "easybuild", check_plan) as prepared:
        return prepared.plan, write_with_external_modules(prepared)
