"""What a Slurm job asked for and got, and its script, from the controller or else from accounting."""

import re

from hvdkit.process import capture
from hvdkit.site.schedulers.job_record import JobRecord, JobRequest, scheduler_answer, script_as_it_is_today


def slurm_request(job: JobRecord) -> JobRequest | None:
    if shown := scheduler_answer("scontrol", "--all", "show", "job", job.id_in_job, unknown="Invalid job id"):
        fields = dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", shown)))
        partition, resources = fields.get("Partition", ""), fields.get("AllocTRES") or fields.get("TRES", "")
        tasks, submitted = fields.get("NumTasks", ""), fields.get("Command", "")
        script = capture(["scontrol", "write", "batch_script", job.id_in_job, "-"], timeout=20).stdout
    else:
        accounted = ["sacct", f"--jobs={job.id_in_job}", "--allocations", "--noheader"]
        row = scheduler_answer(*accounted, "--parsable2", "--format=Partition,AllocTRES,SubmitLine")
        if row.count("|") < 2:
            return None
        (partition, resources, submitted), tasks = row.splitlines()[0].split("|", 2), ""
        script = "".join(capture([*accounted[:2], "--batch-script"], timeout=20).stdout.partition("#!")[1:])
    counts = {name: int(count) for name, count in re.findall(r"(?:^|,)(cpu|node|gres/gpu)=(\d+)", resources)}
    if "node" not in counts:
        return None
    script = script if script.startswith("#!") else script_as_it_is_today(job, submitted)
    number = int(tasks) if tasks.isdecimal() else 0
    return JobRequest(script, partition, counts["node"], number, counts.get("cpu", 0), counts.get("gres/gpu", 0))
