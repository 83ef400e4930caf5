from typing import TYPE_CHECKING

from hvdkit.cli import options
from hvdkit.cli.build_options import Fresh, Like, for_each_mpi, requests, with_build_options
from hvdkit.cli.output import say, show, show_table
from hvdkit.spec.options import BuildOptions

if TYPE_CHECKING:
    from hvdkit.install.request import Request


@with_build_options(leave_out=["via"])
def plan(
    build: BuildOptions,
    like: Like = None,
    fresh: Fresh = False,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    json: options.Json = False,
) -> None:
    """Show what `install` would do, and why. Changes nothing.

    \b
    Example:
      hvdkit plan tensorflow-cuda12 --mpi intelmpi --cuda-arch 80,90
    """

    wanted = requests(build, like, site, prefix, publishes=True, fresh=fresh)
    for_each_mpi(wanted, lambda request: _report(request, json), json, "plans", build.mpi)


def _report(request: "Request", json: bool) -> dict[str, object]:
    from hvdkit.install.like import warn_of_differences
    from hvdkit.plan.resolve import resolve
    from hvdkit.plan.target import Places
    from hvdkit.publish.render import summary
    from hvdkit.settings import applied

    plan = resolve(request.site, request.spec, Places()).plan
    for warning in plan.warnings:
        say(f"warning: {warning}")
    warn_of_differences(request.earlier_plan, plan)
    sections = {"build_env": plan.build_env, "run_env": plan.run_env}
    if not json:
        show(f"{plan.module}: {summary(plan)}")
        facts = [("MPI", str(plan.mpi.library)), ("Python", str(plan.environment.python))]
        facts += [("NCCL's plug-in", str(plan.nccl_plugin.library))] if plan.nccl_plugin else []
        show_table([*facts, ("Modules", " ".join(plan.modules) or "none")], indent="  ")
        for title, settings in zip(("To compile", "To run"), sections.values(), strict=True):
            show(f"\n{title}:")
            for setting in settings:
                rest = f":${setting.name}" if setting.how == "prepend" else ""
                show(f"  {setting.name}={setting.value}{rest}\n      {setting.why}")
        show()
    return {
        **plan.model_dump(mode="json"),
        **{name: applied(settings) for name, settings in sections.items()},
        "reasons": {name: {setting.name: setting.why for setting in settings} for name, settings in sections.items()},
    }
