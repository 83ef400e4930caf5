"""Job scripts, and the lines with which every job enters a module."""

import shlex

from hvdkit.plan.jobs import JobPlan
from hvdkit.site.shell import module_command
from hvdkit.store.manifest import Manifest
from hvdkit.store.prefix import Prefix
from hvdkit.store.render import templates


def entering(prefix: Prefix, manifest: Manifest, job: JobPlan, name: str) -> str:
    """Through the real module where this shell has a module system, else through the activation file."""
    template = templates().get_template("job-setup.sh.j2")
    tool = module_command()
    return template.render(tool=tool, modulepath=prefix.modulepath, name=name, manifest=manifest, env=job.env).strip()


def job_script(job: JobPlan, setup: str, nodes: int, minutes: int, command: list[str]) -> str:
    return (
        templates()
        .get_template("job.sh.j2")
        .render(
            job=job,
            nodes=nodes,
            time=f"{minutes // 60}:{minutes % 60:02}:00",
            setup=setup,
            launch=shlex.join([*job.launch(nodes), *command]),
        )
    )
