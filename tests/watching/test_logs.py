"""What a process writes to its own log."""

import json
import os
import subprocess
import sys

import pytest

from support.cluster import KEY
from support.model_server import http_error
from support.scripts import default

PROGRAM = f"""
import logging, threading
from rolecall.config import Settings
from rolecall.processes.logs import about, start_logging
import sys
start_logging(Settings(log_format=sys.argv[1]))
with about("j1", "fix"):
    logging.getLogger("rolecall.x").warning("%s", "\\x1b[2Jsaid {KEY} at redis://:hunter2@host\\nFORGED 你好")
def broken():
    raise ValueError("\\x1b]0;title\\x07{KEY}")
thread = threading.Thread(target=broken); thread.start(); thread.join()
broken()
"""


@pytest.mark.parametrize("form", ["text", "json"])
def test_no_key_escape_or_forged_line_reaches_a_log(form):
    command, environment = [sys.executable, "-c", PROGRAM, form], os.environ | {"OPENAI_API_KEY": KEY}
    written = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert not any(bad in written for bad in (KEY, "hunter2", "\x1b", "u001b", "\nFORGED"))
    assert written.count("ValueError: [key]") == 2
    if form == "text":
        assert "WARNING rolecall.x [j1 fix]: said [key]" in written
    else:
        first, *uncaught = map(json.loads, written.splitlines())
        assert (first["job"], first["task"], first["level"]) == ("j1", "fix", "warning")
        assert first["message"].endswith("你好")
        assert [("job" in line, line["level"]) for line in uncaught] == [(False, "critical")] * 2


def test_json_logs_have_a_line_at_each_end_of_a_task(new_cluster, model):
    model.respond = lambda request: http_error(401) if "Refuse" in request.text else default(request)
    cluster = new_cluster(ROLECALL_LOG_FORMAT="json")
    cluster.run("up", "--detach", "developer=0", "tester=0", "reviewer=0")
    options = ("--mode", "react", "--role", "researcher", "--no-memory")
    good, bad = cluster.json("run", "Say.", *options), cluster.json("run", "Refuse.", *options, status=1)
    lines = map(json.loads, (cluster.home / "logs" / "researcher.log").read_text().splitlines())
    assert [
        (line["job"], line["task"], line["event"], line.get("outcome")) for line in lines if "event" in line
    ] == [
        (good["id"], "main", "start", None),
        (good["id"], "main", "end", "finished"),
        (bad["id"], "main", "start", None),
        (bad["id"], "main", "end", "failed"),
    ]
