"""docker-compose.yml, as Compose reads it, run as plain processes: a test cannot count on a Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from rolecall_manager.cluster.ports import ReservedPorts
from rolecall_manager.cluster.redis_program import redis_program
from support.cluster import KEY, MODEL, eventually
from support.scripts import FIXED, chain, finish, project, script, write

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

TOP = Path(__file__).parents[2]
SECRETS = {"REDIS_PASSWORD": "0123456789abcdef", "ROLECALL_TOKEN": "fedcba9876543210fedcba9876543210"}


def compose_config(folder, **variables):
    file = folder / "variables.env"
    file.write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    command = [*program, "--env-file", file, "--profile", "cli", "config", "--format", "json"]
    plain = {name: os.environ[name] for name in ("PATH", "HOME")}
    return subprocess.run(command, cwd=TOP, env=plain, capture_output=True, text=True)


@pytest.fixture
def services(model, tmp_path):
    done = compose_config(
        tmp_path, ROLECALL_MODEL=MODEL, OPENAI_BASE_URL=model.url, OPENAI_API_KEY=KEY, **SECRETS
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(tmp_path, missing):
    done = compose_config(tmp_path, ROLECALL_MODEL=MODEL, **SECRETS | {missing: ""})
    assert done.returncode and missing in done.stderr


def test_nothing_runs_as_root_or_unpinned_and_only_the_dashboard_is_published(services):
    images = re.findall(r"^FROM (\S+)", (TOP / "Dockerfile").read_text(), re.M)
    images += [service["image"] for service in services.values() if "image" in service]
    assert len(images) == 2 and all(re.search(r":\d+\.\d+\.\d+", image) for image in images)
    assert {service["user"] for service in services.values()} == {"10001:10001", "valkey"}
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["cli"]
    published = {name: port["host_ip"] for name, each in services.items() for port in each.get("ports", ())}
    assert published == {"dashboard": "127.0.0.1"}
    assert not any("container_name" in service for service in services.values())


def test_every_service_that_calls_a_model_can_reach_ollama_on_the_host(services):
    callers = [each for each in services.values() if "ROLECALL_MODEL" in each.get("environment", {})]
    assert {each["environment"]["OLLAMA_HOST"] for each in callers} == {"http://host.docker.internal:11434"}
    assert all(each["extra_hosts"] == ["host.docker.internal=host-gateway"] for each in callers)


def test_a_forges_token_reaches_no_worker(tmp_path):
    done = compose_config(tmp_path, ROLECALL_MODEL=MODEL, FORGE_TOKEN="of-the-forge", **SECRETS)
    services = json.loads(done.stdout)["services"]
    given = {name for name, service in services.items() if "of-the-forge" in json.dumps(service)}
    assert given == {"manager", "dashboard", "cli"}


class Containers(ExitStack):
    """Only names, ports and mounted paths are changed, to ones on this machine."""

    def __init__(self, services, folder):
        super().__init__()
        reserved = self.enter_context(ReservedPorts())
        self.ports = {port: str(reserved.reserve()) for port in ("6379", "8000", "8700")}
        self._services, self._folder, programs = services, folder, folder / "bin"
        programs.mkdir()
        server = Path(redis_program())
        (programs / "valkey-server").symlink_to(server)
        (programs / "valkey-cli").symlink_to(server.with_name(server.name.replace("server", "cli")))
        self._path = f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}"

    def start(self, name):
        log = self.enter_context((self._folder / f"{name}.log").open("ab"))
        process = self.enter_context(
            self._open(name, self._services[name]["command"], stdout=log, stderr=log)
        )
        self.callback(process.kill)
        return process

    def is_healthy(self, name):
        kind, *words = self._services[name]["healthcheck"]["test"]
        command = words if kind == "CMD" else ["sh", "-c", *words]
        return self._open(name, command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).wait() == 0

    def run(self, *arguments):
        command = [*self._services["cli"]["entrypoint"], *arguments]
        process = self._open("cli", command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        output = process.communicate()[0]
        assert process.returncode == 0, output
        return output

    def _open(self, name, command, **options):
        service = self._services[name]
        changes = {"$$": "$", "0.0.0.0": "127.0.0.1", "@redis:": "@127.0.0.1:", "//chroma:": "//127.0.0.1:"}
        for volume in service["volumes"]:
            source = self._folder / volume["source"]
            if volume["type"] == "volume":
                source.mkdir(exist_ok=True)
            changes[volume["target"]] = str(source)
        changes |= self.ports
        words = re.compile("|".join(rf"\b{old}\b" if old.isdigit() else re.escape(old) for old in changes))

        def moved(text):
            return words.sub(lambda found: changes[found[0]], text)

        variables = {key: moved(value) for key, value in service.get("environment", {}).items() if value}
        own = {"PATH": self._path, "HOME": os.environ["HOME"], "ROLECALL_HOME": str(self._folder / "unused")}
        return subprocess.Popen(list(map(moved, command)), env=own | variables, cwd=self._folder, **options)


def test_its_services_own_commands_and_checks_make_a_cluster_that_runs_a_job(services, model, tmp_path):
    model.respond = script(plan=[finish(tasks=chain())], fix=[write("calc.py", FIXED)])
    with Containers(services, tmp_path) as containers:
        assert not any(map(containers.is_healthy, ("redis", "chroma", "dashboard")))
        for name in ("redis", "chroma"):
            containers.start(name)
            eventually(lambda: containers.is_healthy(name))  # noqa: B023
        assert not containers.is_healthy("manager")
        rest = [name for name, service in services.items() if "depends_on" in service and name != "cli"]
        members = [containers.start(name) for name in [*rest, "developer"]]
        for name in rest:
            eventually(lambda: containers.is_healthy(name), 120)  # noqa: B023

        job = containers.run(
            "submit", "Fix add.", "--repo", str(project(tmp_path / "repo")), "--mode", "team"
        )
        containers.run("wait", job := re.findall(r"^j[0-9a-f]{12}$", job, re.M)[0], "--timeout", "150")
        bearer = {"authorization": f"Bearer {SECRETS['ROLECALL_TOKEN']}"}
        address = f"http://127.0.0.1:{containers.ports['8700']}/v1"
        with httpx.Client(base_url=address, headers=bearer, trust_env=False) as web:
            assert web.get(f"/jobs/{job}").json()["verified"]
            eventually(lambda: len(web.get("/queues").json()["roles"]["developer"]["workers"]) == 2)
        assert "Fix add." in containers.run("memory", "list")
        assert not (tmp_path / "unused").exists()

        for member in members:
            member.terminate()
        assert {member.wait(60) for member in members} <= {0, -15}
