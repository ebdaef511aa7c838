"""A tool's identity, which the settings use, is apart from the name that a model sees."""

import json
import re
import sys
from pathlib import Path

import pytest

from rolecall.config import load_settings
from rolecall.errors import InputError
from rolecall_workers.roles import load_role
from support.cluster import eventually
from support.model_server import call
from support.scripts import script

SERVER = [sys.executable, str(Path(__file__).parents[1] / "support/mcp_names_server.py")]
SETTINGS = f"""
mcp_servers.s.command = {json.dumps(SERVER)}
roles.clerk = {{ prompt = "Keep the calendar.", tools = ["mcp:s"] }}
team.roles = ["clerk"]
"""


def call_of(name):
    """Calls the tool as a model would, which finds it by its description."""

    def reply(request):
        tools = (tool["function"] for tool in request.body["tools"])
        return call(next(tool["name"] for tool in tools if tool["description"].startswith(name)))

    return reply


def test_namesakes_are_told_apart_and_approval_goes_by_the_servers_own_name(new_cluster, model):
    cluster = new_cluster(SETTINGS + 'tools."mcp:s/cal.wipe".needs_approval = true')
    model.respond = script(main=[call_of("查日历"), call_of("删日历"), call_of("cal.wipe")])
    with cluster.client() as client:
        job = client.submit("Tidy up.", mode="react", role="clerk", no_memory=True)
        assert "cal.wipe" in eventually(lambda: job.status().waiting_for)[0].text
        assert [request.last for request in model.requests[1:]] == ["查日历 ran.", "删日历 ran."]
        job.approve()
        assert job.wait(120).state == "succeeded"
    assert model.requests[-1].last == "cal.wipe ran."
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in model.requests[0].tools)


@pytest.mark.parametrize("table", ["mcp:s/cal.wip", "mcp:other/cal.wipe", "cal.wipe", "own_tools:wipe"])
def test_a_setting_that_matches_no_tool_is_an_error(tmp_path, table):
    (tmp_path / "s.toml").write_text(SETTINGS + f'tools."{table}".needs_approval = true', "utf-8")
    with pytest.raises(InputError, match=f"table for {table}"):
        load_role("clerk", load_settings(tmp_path / "s.toml", {}))
