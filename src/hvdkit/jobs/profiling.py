"""`hvdkit job --profile`: has Horovod record each rank's times, in the folder where `explain --job` looks for them."""

import shlex

from hvdkit.errors import InputError
from hvdkit.jobs.job import Job
from hvdkit.publish.manifest import Manifest
from hvdkit.site.schedulers.job_record import PROFILE_FOLDER_PREFIX

PROFILE_VARIABLE = "HOROVOD_PROFILE"


def profiling_commands(manifest: Manifest, job: Job) -> str:
    if "profile" not in manifest.abilities:
        raise InputError(
            f"--profile: the Horovod of {manifest.build} can't record a profile. "
            f"Build it again with: hvdkit install --like {shlex.quote(manifest.build)}"
        )
    # A script that isn't submitted has no job of its own, so its process id keeps two runs apart.
    number = f"${job.scheduler.job_variable}" if job.submitting else "$$"
    return (
        "# Each rank records where its time goes. `hvdkit explain` reads that, given the job's id or this folder.\n"
        f'export {PROFILE_VARIABLE}="$PWD/{PROFILE_FOLDER_PREFIX}{number}"'
    )
