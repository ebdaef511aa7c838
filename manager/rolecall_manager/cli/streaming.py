"""A job's stream in a terminal: the models' text as it is written, and a line for each tool call."""

import json
import sys
from typing import TextIO

import typer

from rolecall import Chunk
from rolecall.client.admin import AdminClient
from rolecall.text import one_line, printable
from rolecall_manager.cli import approvals
from rolecall_manager.cli.arguments import JobId
from rolecall_manager.cli.output import AsJson, show_json
from rolecall_manager.cli.progress import Notices

commands = typer.Typer()


@commands.command(epilog='Example: rolecall stream $(rolecall submit "Explain the parser" --repo .)')
def stream(job_id: JobId, as_json: AsJson = False) -> None:
    """Print a job's text and tool calls as they happen, from its start."""
    client = AdminClient()
    job = client.job(job_id)
    if not as_json:
        return print_stream(client, job.id, sys.stdout)
    for chunk in job.stream():
        show_json(chunk, indent=None)
    return None


def print_stream(client: AdminClient, job_id: str, file: TextIO, asks: bool = False) -> None:
    """If it `asks`, the person at the terminal decides what the job waits for."""
    notices, speaker = Notices(), None
    for page in client.stream(job_id):
        for chunk in page:
            goes_on = chunk.kind == "text" and chunk.task == speaker
            if speaker and not goes_on:
                print(file=file)
            if chunk.kind != "start":
                line = _text_of(chunk) if goes_on else f"[{chunk.task}] {_text_of(chunk)}"
                print(printable(line), end="" if chunk.kind == "text" else "\n", file=file, flush=True)
            speaker = chunk.task if chunk.kind == "text" else None
        if asks and not page and (awaited := client.patient_status(job_id).waiting_for):
            approvals.decide(client.handle(job_id), awaited[0])
        notices.check(client, job_id)
    if speaker:
        print(file=file)


def _text_of(chunk: Chunk) -> str:
    match chunk.kind:
        case "tool_call":
            return f"-> {chunk.tool} {one_line(json.dumps(chunk.arguments, ensure_ascii=False), 200)}"
        case "tool_result":
            return f"<- {'failed: ' * chunk.failed}{one_line(chunk.text, 200)}"
        case "restart":
            return "(the reply starts again)"
    return chunk.text
