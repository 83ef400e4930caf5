"""The part of a job script that gives each rank the variables of torch.distributed, as horovodrun does."""

import os
from pathlib import Path

from hvdkit.jobs.job import Job
from hvdkit.publish.render import render
from hvdkit.resources import load_from_recipes
from hvdkit.site.schedulers.find import schedulers

AS_RANK = '"${as_rank[@]}"'  # stands between the launcher and the command

_TEMPLATE = Path(__file__).parent / "templates" / "job-ranks.sh.j2"


def rank_variable_commands(job: Job, nodes: int, accelerate: list[str], local_rank_at: int) -> str:
    """`accelerate` is `accelerate launch` with its options, as words of the script, or nothing."""
    shared = load_from_recipes("horovod/added/horovod/runner/util/torch_variables")
    by_program = {each.launcher.words[0]: each.launcher for each in schedulers() if each.launcher}
    of_scheduler = by_program.get(os.path.basename(job.launcher[0]))
    # A launcher that isn't the scheduler's may still be a site's wrapper around that.
    launcher = of_scheduler or job.scheduler.launcher
    names = [*([] if of_scheduler else shared.MPI), *([launcher.rank_variables] if launcher else [])]
    first_host = (job.scheduler.launcher and job.scheduler.launcher.first_host) or "uname -n"
    return render(
        _TEMPLATE,
        port_keeper=shared.PORT_KEEPER,
        address=f'"$({first_host})"' if nodes > 1 else "127.0.0.1",
        ranks=job.sizes(nodes)["ranks"],
        commands=shared.rank_commands(names, job.layout.ranks_per_node, is_task=bool(of_scheduler)),
        accelerate=" ".join(accelerate),
        local_rank_at=local_rank_at,
    ).strip()
