"""The lines that `explain --job` prints about the job itself, above its findings."""

from dataclasses import asdict

from hvdkit.diagnose.job import words
from hvdkit.diagnose.job.explain_job import JobExplanation
from hvdkit.site.schedulers.find import scheduler_named


def as_text(found: JobExplanation) -> str:
    job, attempt = found.job, found.job.last
    state = "running, and making progress" if found.makes_progress else attempt.state.replace("-", " ")
    if attempt.state == "failed" and (attempt.signal or attempt.exit_code):
        state += f" with signal {attempt.signal}" if attempt.signal else f" with exit code {attempt.exit_code}"
    measured = scheduler_named(job.scheduler).wording.peak_memory_of
    rows = {
        "attempt": job.restarts and job.restarts + 1,
        "nodes": attempt.nodes,
        "time": _with_limit(
            attempt.elapsed_seconds and words.duration(attempt.elapsed_seconds),
            job.time_limit_seconds and words.duration(job.time_limit_seconds),
        ),
        "memory": _with_limit(
            attempt.peak_memory_mib and f"peak {words.memory(attempt.peak_memory_mib)} in {measured}",
            job.memory_limit_mib and f"{words.memory(job.memory_limit_mib)} for the whole job",
        ),
        "output": attempt.nodes and ", ".join(map(str, job.output_files)),
    }
    lines = [f"Job {job.id} ({job.name}) of {job.owner}: {state}"]
    lines += [f"  {label:8}{value}" for label, value in rows.items() if value]
    return "\n".join("".join(filter(str.isprintable, line)) for line in lines)


def as_data(found: JobExplanation) -> dict[str, object]:
    record = asdict(found.job)
    return {**record.pop("last"), **record, "makes_progress": found.makes_progress}


def if_no_findings(found: JobExplanation) -> str:
    if found.makes_progress:
        return "The job is healthy. If it seems slow, `hvdkit job --profile` shows where the next one's time goes."
    return "No known failure found."


def _with_limit(used: object, limit: object) -> str:
    return "; ".join(str(part) for part in (used, limit and f"limit {limit}") if part)
