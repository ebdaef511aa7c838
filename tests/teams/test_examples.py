"""The examples in examples/python, and the pytest plugin that tests them."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from support.cluster import eventually
from support.model_server import call
from support.pages import ROOT
from support.scripts import finish

EXAMPLES = ROOT / "examples/python"
CARELESS = """
from rolecall import Client, Role
EARLY = Client()
pytest_plugins = ["rolecall.testing"]

def test_unexpected(scripted_model):
    role = Role("paid", "Hello.", model="anthropic:dear")
    Client(roles=[role]).submit("Hello.", role="paid", no_memory=True).wait(100)

def test_unused(scripted_model):
    scripted_model.expect("Never asked for.")

def test_early(scripted_model):
    scripted_model.expect("Scripted.")
    assert EARLY.submit("Hello.", mode="react", no_memory=True).wait(100).answer == "Scripted."
"""


def run_pytest(folder, cluster):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    return subprocess.run(command, cwd=folder, env=cluster.environment, capture_output=True, text=True).stdout


def test_the_examples_pass_their_own_tests(cluster):
    assert "3 passed" in (printed := run_pytest(EXAMPLES, cluster)), printed


@pytest.mark.slow
def test_the_plugin_fails_a_careless_test_and_reaches_no_other_model(cluster, model, tmp_path):
    (tmp_path / "test_careless.py").write_text(CARELESS)
    printed = run_pytest(tmp_path, cluster)
    for words in ("2 failed, 1 passed", "Unexpected model call by the paid", "never asked for"):
        assert words in printed, printed
    assert not model.requests


@pytest.mark.slow
def test_the_support_agent_survives_a_worker_that_is_killed_in_its_tool(new_cluster, model, tmp_path):
    cluster = new_cluster("lease_seconds = 2\n")

    def respond(request):
        if "Refund it" not in request.text:
            return finish(text="It left on Monday.") if request.step else call("orders")
        return finish(text=request.last) if request.step else call("refund", order="A-1")

    model.respond = respond
    command, pipes = [sys.executable, EXAMPLES / "support_agent.py", "ann"], subprocess.PIPE
    with (
        closing(sqlite3.connect(tmp_path / "ledger.db", isolation_level=None)) as ledger,
        subprocess.Popen(
            command, cwd=tmp_path, env=cluster.environment, stdin=pipes, stdout=pipes, text=True
        ) as agent,
    ):
        print("Where is my kettle?", file=agent.stdin, flush=True)
        assert agent.stdout.readline() == "It left on Monday.\n"
        # The ledger's lock holds the tool until Redis is stopped, so the refund is made and never journalled.
        worker = psutil.Process(cluster.json("queues")["roles"]["support"]["workers"][0]["pid"])
        redis = cluster.process("valkey-server")
        ledger.execute("CREATE TABLE refunds (key PRIMARY KEY, order_id)")
        ledger.execute("BEGIN EXCLUSIVE")
        print("Refund it.", file=agent.stdin, flush=True)
        eventually(lambda: any(each.path.endswith("ledger.db") for each in worker.open_files()))
        redis.suspend()
        try:
            ledger.execute("COMMIT")
            eventually(lambda: ledger.execute("SELECT * FROM refunds").fetchall())
            worker.kill()
            redis.kill()
        finally:
            agent.stdin.close()
        assert agent.stdout.readline() == "A-1 is refunded.\n"
        assert ledger.execute("SELECT order_id FROM refunds").fetchall() == [("A-1",)]
    [last, _] = cluster.json("jobs")
    assert cluster.json("status", last["id"])["tasks"][0]["attempts"] > 1
    assert (len(model.requests), "a kettle" in model.requests[-1].text) == (4, True)
