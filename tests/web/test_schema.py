import re
import subprocess

import pytest

from support.scripts import FIXED, project, script, write
from support.served import Served

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.timeout(900)
def test_schemathesis_gets_no_server_error_and_only_answers_that_the_schema_describes(
    new_cluster, model, tmp_path
):
    """No made-up job can lead anywhere.

    No URL is allowed, and only the test's own folder. Each provider is the scripted model, and no worker is
    left to run a command or fetch a page.
    """
    model.respond = script(main=[write("calc.py", FIXED)])
    cluster = new_cluster(ANTHROPIC_BASE_URL=model.url.removesuffix("/v1"), OLLAMA_HOST=model.url)
    api = Served(cluster, "--allow-folder", project(tmp_path))
    ended = api.until(api.submit(repo=".", mode="react", no_memory=False), "ended")
    cluster.run("scale", "researcher=0", "developer=0", "tester=0", "reviewer=0")

    hooks = {"SCHEMATHESIS_HOOKS": "support.schemathesis_hooks", "API": api.url, "ENDED_JOB": ended["id"]}
    command = ["schemathesis", "run", f"{api.url}/openapi.json", "-H", f"Authorization: Bearer {api.token}"]
    options = ["--checks", CHECKS, "--max-examples", "80", "--seed", "1", "--request-timeout", "60"]
    done = subprocess.run(
        [*command, *options],
        cwd=cluster.folder,
        env=cluster.environment | hooks,
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 1000
    assert not any(queue["workers"] for queue in api.get("/v1/queues").json()["roles"].values())
    api.stop()
