"""A forge's token is one of Rolecall's own keys, and only the processes that call the forge have it."""

import json
import subprocess
import sys
import tomllib

import pytest

from rolecall.client.admin import AdminClient
from rolecall.config import Settings
from support.cluster import Cluster
from support.mock_github import MockGitHub
from support.mock_gitlab import MockGitLab
from support.scripts import project


@pytest.fixture(scope="module")
def github():
    with MockGitHub() as server:
        yield server


@pytest.fixture(scope="module")
def cluster(github, model_server, tmp_path_factory):
    cluster = Cluster(
        tmp_path_factory.mktemp("tokens"), model_server.url, github.settings, **github.environment
    )
    with cluster:
        yield cluster


@pytest.mark.slow
def test_of_the_managers_and_workers_only_the_managers_have_the_token(cluster, github):
    cluster.run("up", "--detach")
    with cluster.client():
        members = AdminClient().cluster.members()
    processes = {process.pid: process for process in cluster.processes()}
    has_token = {
        each.role: github.tokens["bot"] in processes[each.pid].environ().values() for each in members
    }
    assert has_token.pop("manager") and "developer" in has_token and not any(has_token.values())
    assert all("OPENAI_API_KEY" in processes[each.pid].environ() for each in members)


def test_a_variable_that_is_also_named_for_an_mcp_server_stays_with_the_workers(github):
    def withheld(more):
        return Settings.model_validate(tomllib.loads(github.settings + more)).withheld_from_workers()

    assert withheld("") == {"FORGE_TOKEN"}
    assert withheld('[mcp_servers.hub]\ncommand = ["hub"]\nenv = ["FORGE_TOKEN"]') == set()
    assert withheld('[mcp_servers.hub]\nurl = "https://hub.test"\ntoken_env = "FORGE_TOKEN"') == set()


def test_a_setup_command_cannot_be_given_the_token(cluster, tmp_path):
    repo = project(tmp_path / "project")
    done = cluster.run(
        "submit", "Fix", "--repo", repo, "--setup", "true", "--setup-env", "FORGE_TOKEN", status=2
    )
    assert "FORGE_TOKEN" in done.stderr


def test_the_token_is_hidden_in_a_managers_log(cluster, github):
    program = (
        "import logging, os; from rolecall.processes import run_process;"
        "run_process(lambda _: logging.getLogger('rolecall').warning('Sent %s.', os.environ['FORGE_TOKEN']))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], env=cluster.environment, capture_output=True, text=True
    )
    assert "Sent [key]." in done.stdout + done.stderr


@pytest.mark.slow
def test_doctor_checks_each_forge(cluster, github, model, tmp_path):
    with MockGitLab() as gone:
        pass
    forges = {
        "good": ("github", github.url, "FORGE_TOKEN", "accepts the token in FORGE_TOKEN, as that of bot."),
        "expired": ("github", github.url, "OLD_TOKEN", "does not accept the token in OLD_TOKEN"),
        "unset": ("github", github.url, "UNSET_TOKEN", "export UNSET_TOKEN=TOKEN"),
        "mistaken": ("gitlab", github.url, "FORGE_TOKEN", "Check the forge's `kind` and `url`"),
        "down": ("gitlab", gone.url, "FORGE_TOKEN", "Cannot reach"),
    }
    (settings := tmp_path / "rolecall.toml").write_text(
        "".join(
            f'[forges.{name}]\nkind = "{kind}"\nurl = "{url}"\ntoken_env = "{variable}"\n'
            for name, (kind, url, variable, _) in forges.items()
        )
    )
    done = cluster.run("doctor", "--json", status=3, ROLECALL_CONFIG=str(settings), OLD_TOKEN="0a1b2c3d4e5f")
    findings = {each["name"]: each for each in json.loads(done.stdout)}
    for name, (*_, words) in forges.items():
        finding = findings[f"forge {name}"]
        assert words in finding["detail"] and finding["ok"] == (name == "good")
    assert github.tokens["bot"] not in done.stdout + done.stderr


def test_the_command_line_starts_without_the_adapters():
    program = "import sys, rolecall.forges, rolecall_manager.cli; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "rolecall.forges" in modules and "rolecall.forges.api" not in modules
