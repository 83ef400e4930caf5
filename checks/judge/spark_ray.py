"""Claims about a job that Spark or Ray started."""

from . import correctness
from .claims import Failed
from .launch import Launch, who

FORBIDDEN = 403


def training(launch: Launch) -> str:
    launch.completed()
    correctness.ranks(launch)
    return f"{launch.ranks} workers: {correctness.training(launch)}"


def security(launch: Launch) -> str:
    for report in launch.having("guards"):
        guards = report["guards"]
        if guards["without_token"] != FORBIDDEN:
            raise Failed(
                f"the job's store answered {guards['without_token']}, not {FORBIDDEN}, to a request with no token: "
                "this Horovod is open to CVE-2024-10190"
            )
        if not guards["has_key"]:
            raise Failed(f"{who(report)} was not given the job's key")
        if guards["key_on_command_line"]:
            raise Failed(f"the job's key is on the command line of {who(report)}, where every user can read it")
    return "the job's store refuses a request with no token, and the key is not on the workers' command lines"
