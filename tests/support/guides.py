"""Runs the commands of a guide, which is a section of the manual, as written.

The cluster has no route out, so a block that may download runs beside it; all others run on its head node.
"""

import json
import re

from support.machine import in_module_shell
from support.manual import section

SHOW_VARIABLES = "/usr/bin/python3 -I -c 'import json, os; print(); print(json.dumps(dict(os.environ)))'"


def blocks(guide, shell):
    """In csh, a `csh` block stands in for the `sh` block before it."""
    chosen = []
    for language, text in re.findall(r"(?ms)^```(c?sh)\n(.*?)^```", section(guide)):
        if language == "sh":
            chosen.append(text)
        elif shell == "tcsh":
            chosen[-1] = text
    return chosen


def cron_command(guide):
    """Of the guide's first `crontab` block, without the five fields of its time."""
    return re.search(r"(?m)^```crontab\n(?:\S+ ){5}(.*)", section(guide))[1]


def run_on_head_node(user, cluster, *words, env, **options):
    slurm = {"SLURM_CONF": f"{cluster.env['HVDKIT_CLUSTER']}/slurm.conf"}
    return cluster.run(*user.command(*words, env=env | slurm), cwd=env["PWD"], **options)


def follow(guide, shell, user, cluster, modules, after_block=lambda text: None, folder="hvdkit"):
    """Starts in that `folder` of the user's home. Returns all that the commands printed."""
    env, said = {"PWD": user.home / folder, "PATH": "/usr/bin:/bin"}, ""
    for number, text in enumerate(blocks(guide, shell)):
        connected = number == 0 or "hvdkit install" in text or "hvdkit extend" in text

        def runner(*words, env, connected=connected, **options):
            if connected:
                return user.run(*words, env=env, cwd=env["PWD"], **options)
            return run_on_head_node(user, cluster, *words, env=env, **options)

        checked = "".join(f"{line}\nif ($status) exit 1\n" for line in text.splitlines())
        script = f"set -e\n{text}" if shell == "bash" else checked
        done = in_module_shell("lmod", shell, script + SHOW_VARIABLES, modules, env=env, runner=runner)
        output, _, variables = done.stdout.rstrip().rpartition("\n")
        env, said = json.loads(variables), said + done.stderr + output
        after_block(text)
    return said
