"""What scontrol, sacct and qstat print about job 7, for `stand_in_commands`."""

import getpass

_ACCOUNTED = {
    "JobID": "7",
    "JobIDRaw": "7",
    "JobName": "train",
    "User": "ada",
    "State": "COMPLETED",
    "ExitCode": "0:0",
    "Reason": "None",
    "NodeList": "n[1-2]",
    "Elapsed": "01:00:00",
    "Timelimit": "02:00:00",
    "Submit": "2025-03-01T09:00:00",
    "Start": "2025-03-01T09:00:00",
    "End": "2025-03-01T10:00:00",
    "ReqTRES": "",
    "AllocTRES": "cpu=2,mem=8G,node=2",
    "MaxRSS": "",
    "WorkDir": "/w",
    "SubmitLine": "",
    "FailedNode": "",
    "StdOut": "",
    "StdErr": "",
    "SLUID": "",
}


def scontrol_job(JobName="train", **changes):
    fields = {"UserId": f"{getpass.getuser()}(1)", "JobState": "RUNNING", "Reason": "None", "NodeList": "n[1-2]"}
    fields |= {"RunTime": "01:00:00", "TimeLimit": "01:00:00", "ExitCode": "0:0", "WorkDir": "/w", **changes}
    return f"JobId=7 JobName={JobName}\n" + "".join(f"   {key}={value}\n" for key, value in fields.items())


def sacct(*rows):
    """Each row gives the columns in which it differs from a completed job's."""
    lines = [_ACCOUNTED, *({**_ACCOUNTED, **row}.values() for row in rows)]
    table = "".join("\x1f".join([*line, "\n"]) for line in lines)
    return {"sacct --helpformat": " ".join(_ACCOUNTED), "sacct --jobs": table}


def pbs_job(**changes):
    attributes = {"Job_Name": "train", "Job_Owner": f"{getpass.getuser()}@head", "exec_host": "n1/0*2+n2/0*2"}
    attributes |= {"Variable_List": r"PBS_O_HOME=/h,PBS_O_WORKDIR=/w/a\,b,PBS_O_HOST=head", **changes}
    return "Job Id: 7.head\n" + "".join(f"    {key} = {value}\n" for key, value in attributes.items())
