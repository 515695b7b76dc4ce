"""Commands that list, run and retry background jobs."""

import click

from clanka_client.cli.connect import open_companion
from clanka_client.cli.options import group_with_default, soul_argument
from clanka_client.cli.output import flat, json_option, local_time, show, show_list
from clanka_client.cli.progress import wait_for_jobs
from clanka_client.shapes import ListedJob


@click.group(cls=group_with_default("list"))
def jobs() -> None:
    """List, run or retry background work."""


def _job_line(job: ListedJob) -> str:
    if job["done"] is None or job["left"] is None:
        subjects = {"scrub": "the file and the backups", "summarize": "months, years and chapters"}
        subject = subjects.get(job["kind"], "an imported message")
        what = flat(job["conversation"] or subject)
    else:
        unit = "messages" if job["kind"] in ("learn", "upgrade") else "memories"
        what = f"{job['done']} of {job['done'] + job['left']} {unit}"
    again = f"; next try {local_time(job['retry_at'])}" if job["retry_at"] else ""
    state = f"failed{again}: {job['error']}" if job["error"] else "waiting"
    return f"{job['id']:>5}  {job['kind']:<11}  {what}  {state}"


@jobs.command("list")
@soul_argument
@json_option
def list_jobs(soul: str | None, as_json: bool) -> None:
    """List the jobs that are waiting or have failed. The word `list` can be left out."""
    show_list(as_json, open_companion(soul).jobs(), _job_line, "No job is waiting.")


@jobs.command()
@soul_argument
@json_option
def run(soul: str | None, as_json: bool) -> None:
    """Run the waiting jobs and then the nightly consolidation, and wait for them."""
    companion = open_companion(soul)
    companion.retry_jobs()
    wait_for_jobs(companion, None, "Working")
    queued = companion.consolidate()
    wait_for_jobs(companion, "consolidate", "Consolidating")
    done = "Consolidated. `clanka beliefs` shows the cards."
    show(as_json, queued, [], done if queued["jobs"] else "Nothing is new since the last night.")


@jobs.command()
@soul_argument
@json_option
def retry(soul: str | None, as_json: bool) -> None:
    """Try the failed jobs again now, and wait for them."""
    companion = open_companion(soul)
    retried = companion.retry_jobs()
    wait_for_jobs(companion, None, "Working")
    show(as_json, retried, [], "Done." if retried["jobs"] else "No job had failed.")
