"""One cluster with the newsroom example's roles, and one more that has Python tools and two MCP servers."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from rolecall.config import load_settings
from rolecall.errors import InputError, Unreachable
from rolecall_workers.roles import load_role
from support.cluster import Cluster, eventually
from support.model_server import call
from support.scripts import finish, revise, script, task

NEWSROOM = Path(__file__).parents[2] / "examples/newsroom"
MCP_SERVER = [sys.executable, str(Path(__file__).parents[1] / "support/mcp_server.py")]
CLERK, REMOTE = "仓库管理员", "remote"
TOKEN = "token-0123456789"
SETTINGS = """
[roles."仓库管理员"]
description = "Knows what is in stock."
prompt = "你管理仓库。"
max_steps = 12
tools = ["mcp:local", {python_tools}]

[roles.remote]
prompt = "You ask the other warehouse."
tools = ["mcp:web/stock_of", "mcp:web/about", "mcp:web/hang"]

[mcp_servers]
local = {{ command = {command}, env = ["WAREHOUSE"] }}
web = {{ url = "{url}", token_env = "WEB_TOKEN" }}

[tools]
"support.own_tools:stall" = {{ timeout = 0.5 }}
"support.own_tools:stall_safely" = {{ timeout = 0.5, safe_to_repeat = true }}
"mcp:web/hang" = {{ timeout = 2 }}
"""


class HttpServer:
    """The test keeps the socket, so the port stays its own while the server is restarted."""

    def __init__(self):
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}/mcp"
        self.start()

    def start(self):
        descriptor = self.socket.fileno()
        self.process = subprocess.Popen([*MCP_SERVER, str(descriptor)], pass_fds=[descriptor])

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def http_server():
    server = HttpServer()
    yield server
    server.stop()
    server.socket.close()


@pytest.fixture(scope="module")
def shared_cluster(model_server, http_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("roles")
    shutil.copy(NEWSROOM / "desk.py", folder)
    functions = ("convert", "shout", "stall", "stall_safely", "fail", "draw")
    own = SETTINGS.format(
        python_tools=", ".join(f'"support.own_tools:{name}"' for name in functions),
        command=json.dumps(MCP_SERVER),
        url=http_server.url,
    )
    settings = (NEWSROOM / "rolecall.toml").read_text() + own
    with Cluster(folder, model_server.url, settings, WAREHOUSE="north", WEB_TOKEN=TOKEN) as cluster:
        cluster.run("up", "--detach", "researcher=0", "developer=0", "tester=0", "reviewer=0")
        yield cluster


@pytest.fixture
def results_of(run, model):
    """What a role is told of each of its calls."""

    def results_of(role, *calls):
        model.respond = script(main=calls)
        job, result = run("Look.", mode="react", role=role)
        assert result.state == "succeeded", result.error
        return [
            request.last for request in model.requests if (request.job, request.task) == (job.id, "main")
        ][1:]

    return results_of


def workers(cluster, role):
    return cluster.json("queues")["roles"][role]["workers"]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def run_newsroom(run, model, **replies):
    model.respond = script(**replies)
    return run(
        "Write about the ferry's year.", plan=NEWSROOM / "plan.yaml", docs=[str(NEWSROOM / "sources")]
    )[1]


def test_the_newsroom_holds_its_writer_to_a_schema_and_to_the_editor(run, model):
    result = run_newsroom(
        run,
        model,
        facts=[call("percent_change", before=160_000, after=184_000)],
        article=[
            finish("Draft.", headline="x" * 81),
            finish("Draft.", headline="Up"),
            finish("Final.", headline="Up"),
        ],
        edit=[revise("Say what it cost.")],
    )
    told = {
        name: [each for each in model.requests if each.task == name] for name in ("facts", "article", "edit")
    }
    assert (result.state, result.answer) == ("succeeded", "Final.")
    assert told["facts"][1].last == "15.0"
    assert "$.headline" in told["article"][1].last
    assert "Say what it cost." in told["article"][2].text
    assert '"headline": "Up"' in told["edit"][0].text


def test_an_own_role_with_research_tools_gives_checked_findings(run, model):
    finding = {"claim": "31 were lost.", "source": "ferry-report.md", "quote": "Fog cancelled 31 crossings"}
    result = run_newsroom(
        run,
        model,
        facts=[finish(findings=[finding | {"confidence": 1}])],
        article=[finish("Final.", headline="Up")],
    )
    assert [(each.verified, each.date) for each in result.findings] == [(True, "2025-02-10")]


def test_the_planner_knows_a_role_with_a_chinese_name(run, model):
    model.respond = script(plan=[finish(tasks=[task("count", CLERK)])])
    _, result = run("盘点库存。")
    assert f"{CLERK}: Knows what is in stock." in model.requests[0].text
    assert result.state == "succeeded"
    assert "你管理仓库。" in next(request for request in model.requests if request.role == CLERK).text


def test_a_role_cannot_call_anothers_tools(results_of, model):
    told = results_of(REMOTE, call("shout", text="a"), call("crash"), call("read_file", path="a"))
    assert set(model.requests[0].tools) == {"stock_of", "about", "hang", "read_output", "finish"}
    assert all("no tool" in text for text in told) and len(told) == 3


def test_python_tools_are_called_with_checked_arguments(results_of):
    converted, shouted, wrong = results_of(
        CLERK, call("convert", metres=10), call("shout", text="tide"), call("convert", metres="far")
    )
    assert (json.loads(converted), shouted) == ({"值": 32.8, "unit": "feet"}, "TIDE")
    assert "Wrong arguments for convert: metres" in wrong


@pytest.mark.parametrize("tool", ["draw", "photo"])
def test_a_tools_image_reaches_the_model(run, model, tool):
    model.respond = script(main=[call(tool)])
    run("Look.", role="仓库管理员")
    assert (
        model.requests[1].messages[-1]["content"][-1]["image_url"]["url"].startswith("data:image/png;base64,")
    )


def test_a_tools_timeout_refusal_and_crash_are_told_to_the_model(results_of, tmp_path):
    unsafe, safe, refused, crashed, exited = results_of(
        CLERK,
        call("stall", log=str(tmp_path / "unsafe")),
        call("stall_safely", log=str(tmp_path / "safe")),
        *(call("fail", how=how) for how in ("refuse", "crash", "exit")),
    )
    assert "timed out" in unsafe and "outcome is unknown" in unsafe and "timed out" in safe
    assert [(tmp_path / name).read_text().count("ran") for name in ("unsafe", "safe")] == [1, 2]
    assert "Refused: the ledger is closed" in refused
    assert "KeyError: 'row 7'" in crashed and "SystemExit(3)" in exited


@pytest.mark.parametrize("role", [CLERK, REMOTE])
def test_an_mcp_servers_tools_are_called_and_their_errors_reported(results_of, role):
    found, failed = results_of(role, call("stock_of", item="绳子"), call("stock_of", item="unicorn"))
    assert found == "2 of 绳子"
    assert "stock_of failed" in failed and "No such item." in failed


def test_a_stdio_server_gets_only_its_variables_and_is_started_again_after_a_crash(results_of):
    first, same, crashed, second = results_of(
        CLERK, call("about"), call("about"), call("crash"), call("about")
    )
    variables = set(json.loads(first)["variables"])
    assert "WAREHOUSE" in variables and not variables & {"OPENAI_API_KEY", "WEB_TOKEN", "ROLECALL_HOME"}
    assert "outcome is unknown" in crashed
    assert json.loads(first)["pid"] == json.loads(same)["pid"] != json.loads(second)["pid"]


def test_an_http_server_gets_its_token_and_is_found_again_after_a_restart(results_of, http_server):
    http_server.stop()
    http_server.start()
    about = json.loads(results_of(REMOTE, call("about"))[0])
    assert (about["pid"], about["login"][::-1]) == (http_server.process.pid, f"Bearer {TOKEN}")


def test_an_mcp_call_that_times_out_is_cancelled(results_of, tmp_path):
    [told] = results_of(REMOTE, call("hang", mark=str(tmp_path / "mark")))
    assert "timed out" in told and "outcome is unknown" in told
    eventually(lambda: (tmp_path / "mark").read_text() == "cancelled")


def test_a_hanging_mcp_call_holds_up_no_other_and_ends_with_its_job(client, model, results_of, tmp_path):
    mark = tmp_path / "mark"
    model.respond = script(main=[call("hang", mark=str(mark))])
    job = client.submit("Wait.", mode="react", role=CLERK, no_memory=True)
    eventually(mark.exists)
    assert results_of(CLERK, call("stock_of", item="oar")) == ["3 of oar"]
    job.cancel()
    eventually(lambda: mark.read_text() == "cancelled")


def test_an_own_role_scales_and_its_mcp_server_ends_with_a_killed_worker(cluster):
    cluster.run("scale", f"{CLERK}=2")
    assert (len(workers(cluster, CLERK)), len(workers(cluster, REMOTE))) == (2, 1)
    worker = psutil.Process(workers(cluster, CLERK)[0]["pid"])
    started = worker.children(recursive=True)
    assert MCP_SERVER in [process.cmdline() for process in started]
    worker.kill()
    eventually(lambda: all(map(has_ended, started)))


def role_with(folder, tools, more=""):
    file = folder / "rolecall.toml"
    file.write_text(f'{more}\n[roles.own]\nprompt = "Work."\ntools = {json.dumps(tools)}')
    return load_role("own", load_settings(file, {}))


def test_an_mcp_tool_is_repeated_only_if_it_or_the_settings_say_that_is_safe(tmp_path, http_server):
    def repeatable(more):
        role = role_with(tmp_path, ["mcp:web"], f'mcp_servers.web.url = "{http_server.url}"\n{more}')
        return {tool.spec.name for tool in role.tools if tool.settings.safe_to_repeat}

    assert repeatable("") == {"stock_of"}
    overridden = 'tools."mcp:web/about".safe_to_repeat = true\ntools."mcp:web".safe_to_repeat = false'
    assert repeatable(overridden) == {"about"}


@pytest.mark.parametrize(
    ("tool", "more", "advice"),
    [
        ("serch_docs", "", "search_docs"),
        ("no_such_module:tool", "", "No module named"),
        ("mcp:stock", "", r"needs \[mcp_servers\.stock\]"),
        ("mcp:stock", "[mcp_servers.stock]", "either a command or a url"),
        (
            "mcp:stock",
            'mcp_servers.stock.command = ["no-such-program"]',
            "no-such-program, which was not found",
        ),
        ("mcp:stock", 'mcp_servers.stock.command = ["false"]', "Cannot reach the MCP server stock"),
    ],
)
def test_a_tool_that_cannot_be_loaded_is_explained(tmp_path, tool, more, advice):
    with pytest.raises((InputError, Unreachable), match=advice):
        role_with(tmp_path, [tool], more)
