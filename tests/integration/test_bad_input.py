import json
import socket

import pytest

from support.cluster import KEY
from support.model_server import http_error, say
from support.scripts import plan, task


def only_error(done):
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error: ")]
    assert len(errors) == 1, done.stderr
    assert not done.stdout
    return errors[0]


@pytest.fixture
def closed_port():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield unlistening.getsockname()[1]


@pytest.mark.parametrize("command", [["backup"], ["memory", "export"]])
def test_a_backup_or_an_export_replaces_only_an_earlier_one_and_says_so(cluster, tmp_path, command):
    mine, file = tmp_path / "mine", tmp_path / "file"
    mine.write_text('{"format": "my own"}')
    assert "is not an earlier" in cluster.run(*command, mine, status=2).stderr
    assert mine.read_text() == '{"format": "my own"}'
    file.touch()
    assert "Replacing" not in cluster.run(*command, file).stderr
    assert "Replacing the earlier" in cluster.run(*command, file).stderr


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["run", "  "], "goal is empty"),
        (["submit", "Go.", "--repo", "nowhere"], "nowhere"),
        (["submit", "Go.", "--repo", "~nowhere"], "~nowhere"),
        (["submit", "Go.", "--docs", "~nowhere"], "~nowhere"),
        (["serve", "--allow-folder", "~nowhere"], "~nowhere"),
        (["memory", "export", "."], "not a plain file"),
        (["run", "Go.", "--plan", "absent.json"], "absent.json"),
        (["run", "Go.", "--role", "wizard"], "wizard"),
        (["run", "Go.", "--model", "gpt"], "not a model name"),
        (["run", "Go.", "--model", "local:absent.gguf"], "absent.gguf"),
        (["run", "Go.", "--mode", "swarm"], "mode"),
        (["run", "Go.", "--deadline", "soon"], "not a duration"),
        (["run", "Go.", "--max-tokens", "0"], "max_tokens"),
        (["run", "Go.", "--max-cost", "1"], "price of openai:scripted is unknown"),
        (["run", "Go.", "--setup", "true", "--setup-env", "OPENAI_API_KEY"], "never enter a sandbox"),
        (["status", "nope"], "no job 'nope'"),
        (["wait", "nope"], "no job 'nope'"),
        (["scale", "wizard=2"], "wizard"),
        (["scale", "developer=many"], "ROLE=N"),
        (["worker", "wizard"], "wizard"),
        (["jobs", "--config", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(cluster, model, arguments, names):
    assert names in only_error(cluster.run(*arguments, status=2))
    assert not model.requests


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("model = ", "not valid TOML"),
        ("modle = 'x'", "modle: unknown field"),
        ("[roles.poet]", "needs a prompt"),
        ("version = 2", "newer"),
    ],
)
def test_a_broken_settings_file_is_named_with_its_fault(cluster, tmp_path, content, names):
    (tmp_path / "s.toml").write_text(content)
    error = only_error(cluster.run("--config", tmp_path / "s.toml", "jobs", status=2))
    assert names in error
    assert "s.toml" in error


def test_a_misspelt_tool_in_the_settings_stops_a_worker_from_starting(cluster, tmp_path):
    (tmp_path / "s.toml").write_text("[tools.run_comand]\nneeds_approval = true\n")
    done = cluster.run("worker", "developer", "--config", tmp_path / "s.toml", status=2)
    assert "run_comand" in only_error(done)


def test_a_settings_file_in_the_working_folder_is_not_read(cluster, tmp_path):
    (cluster.folder / "rolecall.toml").rename(tmp_path / "kept")
    try:
        (cluster.folder / "rolecall.toml").write_text("not toml at all")
        cluster.run("jobs", ROLECALL_CONFIG="", XDG_CONFIG_HOME=str(tmp_path))
    finally:
        (tmp_path / "kept").replace(cluster.folder / "rolecall.toml")


def test_a_broken_plan_is_refused_with_the_offending_names(cluster, tmp_path):
    (tmp_path / "p.json").write_text(
        json.dumps(plan(task("a", "wizard", "b"), task("b", "tester", "a", "ghost")))
    )
    error = only_error(cluster.run("submit", "Go.", "--plan", tmp_path / "p.json", status=2))
    assert all(name in error for name in ("wizard", "ghost", "cycle"))


def test_an_unreachable_redis_gives_status_3_and_keeps_its_password(cluster, closed_port):
    error = only_error(
        cluster.run("jobs", status=3, ROLECALL_REDIS_URL=f"redis://:hunter22@127.0.0.1:{closed_port}")
    )
    assert f"127.0.0.1:{closed_port}" in error
    assert "hunter22" not in error


def test_an_unreachable_chroma_gives_status_3(cluster, closed_port):
    done = cluster.run("memory", "list", status=3, ROLECALL_CHROMA_URL=f"http://127.0.0.1:{closed_port}")
    assert str(closed_port) in only_error(done)


@pytest.mark.parametrize(
    "command",
    ["watch add https://forge.example/o/r --label x", "run --issue https://forge.example/o/r/issues/1"],
)
def test_an_unknown_forge_is_named_before_the_local_model_is_downloaded(cluster, command):
    said = cluster.run(*command.split(), "--model=local", status=2).stderr
    assert said.startswith("Error: The settings name no forge") and str(cluster.settings) in said


def test_certificates_that_cannot_be_read_are_named(cluster, tmp_path):
    done = cluster.run("memory", "list", status=3, SSL_CERT_FILE=str(tmp_path / "missing.pem"))
    assert "SSL_CERT_FILE" in only_error(done)


def test_an_unreachable_model_gives_status_3_before_a_job_is_made(new_cluster, closed_port):
    cluster = new_cluster(OPENAI_BASE_URL=f"http://127.0.0.1:{closed_port}/v1")
    assert str(closed_port) in only_error(cluster.run("run", "Go.", status=3))
    assert cluster.json("jobs") == []


def test_a_refused_key_fails_the_job_at_once_and_is_never_shown(cluster, model):
    model.respond = lambda request: http_error(401, f"Incorrect API key provided: {KEY}")
    done = cluster.run("run", "Go.", status=1)
    assert "key" in done.stdout
    assert KEY not in done.stdout + done.stderr + cluster.logs()
    assert len(model.requests) == 1


def test_terminal_escapes_from_a_model_are_never_printed(cluster, model):
    model.respond = lambda request: say("\x1b]0;owned\x07\x1b[2Jplain \x9b31m")
    done = cluster.run("run", "Go \x1b[31m.", "--mode", "react", "--no-memory")
    job = cluster.json("jobs")[0]["id"]
    printed = [done.stdout, done.stderr]
    printed += [
        cluster.run(*command).stdout
        for command in (["logs", job], ["status", job], ["jobs"], ["result", job, "--json"])
    ]
    assert "plain" in done.stdout
    assert not any(character in "".join(printed) for character in "\x1b\x07\x9b")
