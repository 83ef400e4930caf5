"""All that hvdkit needs of ReFrame beyond its command line, configuration and report.

This runs in ReFrame's process, as `python -m hvdkit.verify.reframe_internals SCHEDULER OPTION...`, in the session's
folder. It tells hvdkit what happens in lines of its own. tests/verify/test_reframe_internals.py notices when a release
of ReFrame changes what is used here, and pyproject.toml allows only the releases that were tried.
"""

import json
import os
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import reframe
from reframe.core import config, runtime
from reframe.core.backends import getscheduler
from reframe.core.decorators import TestRegistry
from reframe.core.exceptions import JobSchedulerError, SpawnedProcessError
from reframe.core.schedulers import Job
from reframe.frontend import cli
from reframe.frontend.executors import RegressionTask
from reframe.frontend.loader import RegressionCheckLoader

from hvdkit.resources import CHECKS
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.verify.reframe_process import Event, SubmittedJobs, announce

_SECONDS_BETWEEN_TRIES = 5
# Of the variables that every ReFrame test has, only these can change without spoiling what a check proves.
_REFRAME_VARIABLES = {"time_limit", "max_pending_time"}
# These hold whole tables and free text, in which a `|` or a line break would tear a line of the log apart.
_NOT_FOR_A_COLUMN = ["check_verdicts", "check_measurements", "check_conditions", "check_launcher"]


def variables_by_check() -> dict[str, list[str]]:
    generic_system = config.load_config()
    generic_system.select_subconfig("generic")
    runtime.init_runtime(generic_system)
    not_ours = set(reframe.RegressionTest.var_space) - _REFRAME_VARIABLES
    checks = {type(test) for test in RegressionCheckLoader([str(CHECKS)]).load_all()}
    return {check.__name__: sorted(set(check.var_space) - not_ours) for check in checks}


def records_configuration(folder: str, site_config: str | None) -> dict[str, Any]:
    """ReFrame's usual performance log and its database in `folder`, and the site's own handlers beside them."""
    (usual,) = _perflog_handlers()
    ours = usual | {
        "basedir": f"{folder}/perflogs".replace("%", "%%"),
        "prefix": f"{usual['prefix']}/%(check_environ)s",  # modules are checked side by side, and can't share a file
        "ignore_keys": [*usual["ignore_keys"], *_NOT_FOR_A_COLUMN],
    }
    of_the_site = [handler for handler in _perflog_handlers(site_config) if handler != usual] if site_config else []
    file_mode = f"{os.stat(folder).st_mode & 0o666:o}"  # whoever may write to the folder may add to the database
    return {
        "logging": [{"handlers_perflog": [ours, *of_the_site]}],
        "storage": [
            {"enable": True, "sqlite_db_file": f"{folder}/reports/results.db", "sqlite_db_file_mode": file_mode}
        ],
    }


def _perflog_handlers(*files: str) -> list[dict[str, Any]]:
    """Those that ReFrame would use on this host, given these configuration files."""
    loaded = config.load_config(*files)
    loaded.validate()
    loaded.select_subconfig(None if files else "generic", ignore_resolve_errors=True)
    return list(loaded.get("logging/0/handlers_perflog"))


def _give_up(event: Event, text: str) -> None:
    """hvdkit then cancels the jobs. An exception would make ReFrame wait for them."""
    announce(event, text)
    os._exit(1)


def _refuse_checks_that_dont_load() -> None:
    """ReFrame only warns of a variable's bad value, and then passes without that check."""
    set_variables = TestRegistry.setvars

    def set_and_try(registry: Any, variables: dict[str, Any]) -> Any:
        try:
            unset = set_variables(registry, variables)
            for check, variants in registry._tests.items():
                for arguments, keywords in variants:
                    check(*arguments, **keywords)
        except (TypeError, ValueError) as error:
            _give_up("bad value", str(error))
        except Exception as error:
            _give_up("error", f"ReFrame can't load a check: {error!r}")
        return unset

    TestRegistry.setvars = set_and_try


def _announce_each_result() -> None:
    log_result = RegressionTask.log_result

    def announcing(task: Any) -> None:
        check = task.check.display_name.removeprefix("Horovod").replace("%framework=", "with ")
        announce("result", f"{check} on {task.testcase.partition.name}: {'FAIL' if task.failed else 'OK'}")
        log_result(task)

    RegressionTask.log_result = announcing


def _never_outlive_hvdkit(submitted: SubmittedJobs) -> None:
    submitting, submit = threading.Lock(), Job.submit

    def submit_and_note(job: Any) -> None:
        with submitting:
            submit(job)
            submitted.note(str(job.jobid), job.scheduler.is_local)

    def stop_when_it_is_gone(pipe: int) -> None:
        os.read(pipe, 1)  # hvdkit never writes to it, so this returns when the kernel closes hvdkit's end
        submitting.acquire()  # for good: no job may start after the others are cancelled
        submitted.cancel()
        os._exit(1)

    Job.submit = submit_and_note
    threading.Thread(target=stop_when_it_is_gone, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def _outwait_the_scheduler(backend: Any, submitted: SubmittedJobs) -> None:
    """Without an answer ReFrame takes its jobs for finished, or abandons them. Wait as long as a job may pend."""
    poll = backend.poll

    def is_answered(scheduler: Any, jobs: list[Any]) -> bool:
        try:
            poll(scheduler, *jobs)
        except (JobSchedulerError, SpawnedProcessError):
            return False
        except KeyError as error:  # `pbspro` expects one even of a job that was deleted before it started
            if error.args != ("Exit_status",):
                raise
            for job in jobs:
                job._completed = job.state == "COMPLETED"
        # sacct shows NODE_FAIL also of a job that is being requeued.
        ended = ("COMPLETED", "CANCELLED") if scheduler.registered_name == "squeue" else ("NODE_FAIL",)
        doubtful = [job for job in jobs if job.state in ended]
        if (unfinished := submitted.scheduler.jobs_started_in(submitted.folder) if doubtful else []) is None:
            return False
        for job in doubtful:
            job._state = "RUNNING" if job.jobid in unfinished else job.state
        return True

    def patiently(scheduler: Any, *jobs_or_none: Any) -> None:
        jobs, title = list(filter(None, jobs_or_none)), submitted.scheduler.title
        if not jobs or is_answered(scheduler, jobs):
            return
        announce("warning", f"{title} doesn't answer. The checks wait for it, for up to `max_pending`.")
        deadline = time.monotonic() + max(job.max_pending_time or 0 for job in jobs)
        while not is_answered(scheduler, jobs):
            if time.monotonic() > deadline:
                _give_up("error", f"{title} stopped answering, so the checks are undecided. Their jobs are given up.")
            time.sleep(_SECONDS_BETWEEN_TRIES)

    backend.poll = patiently


def main() -> None:
    if sys.argv[1] == "--list-variables":
        json.dump(variables_by_check(), sys.stdout)
        return
    submitted = SubmittedJobs(Path.cwd(), scheduler_named(sys.argv.pop(1)))
    tempfile.tempdir = str(submitted.folder)  # for ReFrame's own files; $TMPDIR would reach the jobs too
    _refuse_checks_that_dont_load()
    _announce_each_result()
    _never_outlive_hvdkit(submitted)
    if submitted.scheduler.submit:
        partition = json.loads(Path("config.json").read_bytes())["systems"][0]["partitions"][0]
        _outwait_the_scheduler(getscheduler(partition["scheduler"]), submitted)
    cli.main()


if __name__ == "__main__":
    main()
