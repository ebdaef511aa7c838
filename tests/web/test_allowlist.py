"""What a job sent over HTTP can get at. Every file here is the test's own, and no URL is ever fetched."""

import json
import shutil

import pytest

from rolecall import InputError, JobOptions
from rolecall.config import Settings
from rolecall_manager.web.allowlist import Allowlist
from rolecall_manager.web.bodies import NewJob
from rolecall_manager.web.failures import NotAllowed
from support.scripts import finish, plan, project, script, task

SECRET = "the-secret-ingredient"


@pytest.fixture
def outside(tmp_path):
    return project(tmp_path, {"secret.txt": SECRET, "plan.json": json.dumps(plan(task("a", "researcher")))})


def refusal(api, **options):
    response = api.post("/v1/jobs", json={"goal": "Go."} | options)
    assert response.status_code == 403, response.text
    return response.json()["detail"]


def test_each_job_option_has_been_considered_for_http():
    assert NewJob.model_fields.keys() == {"goal", *JobOptions.__annotations__}


@pytest.mark.parametrize("field", ["repo", "docs"])
def test_no_spelling_of_a_place_outside_is_taken(api, allowed, outside, field):
    (link := allowed / f"link-{field}").symlink_to(outside)
    (sibling := allowed.with_name(f"{allowed.name}-{field}")).mkdir()
    climb = f"../{outside.name}"
    urls = [f"file://{outside}", f"FILE://{outside}", f"git+file://{outside}", f"{api.url}/healthz"]
    for place in (outside, link, link.name, sibling, climb, f"{allowed}/{climb}", f"/{outside}", *urls):
        assert refusal(api, **{field: str(place)}).startswith(f"{field}: ")
    assert refusal(api, **{field: str(outside)}) == refusal(api, **{field: str(outside / "missing")})
    for place in ("~", f"ext::cat {outside}/secret.txt", f"--upload-pack={outside}"):
        assert "there is nothing at" in api.post("/v1/jobs", json={"goal": "Go.", field: place}).text


def test_links_out_of_an_allowed_folder_give_a_job_nothing(api, model, folder, outside):
    (folder / "link.txt").symlink_to(outside / "secret.txt")
    (folder / "linked").symlink_to(outside)
    project(folder, {"plain.txt": "The ingredient is plain."})
    calls = [
        ("read_file", {"path": "plain.txt"}),
        ("read_file", {"path": "link.txt"}),
        ("read_file", {"path": "linked/secret.txt"}),
        ("read_file", {"path": str(outside / "secret.txt")}),
        ("search_files", {"pattern": "ingredient"}),
        ("search_docs", {"query": "ingredient"}),
        ("run_command", {"command": f"cat link.txt {outside}/secret.txt; env"}),
    ]
    tasks = [
        task(f"t{number}", "developer" if tool == "run_command" else "researcher", tool=tool, args=arguments)
        | {"optional": True}
        for number, (tool, arguments) in enumerate(calls)
    ]
    job = api.submit(repo=folder.name, docs=folder.name, plan=tasks, test="true")
    seen = api.get(f"{job}/events").text
    assert ("The ingredient is plain." in seen, "TMPDIR=" in seen) == (True, True)
    assert (SECRET in seen, api.token in seen) == (False, False)


def test_a_tracked_folder_that_became_a_link_is_not_followed(api, folder, outside):
    project(folder, {"inner/secret.txt": "harmless", "plain.txt": "plain"})
    shutil.rmtree(folder / "inner")
    (folder / "inner").symlink_to(outside)
    reading = task("read", "researcher", tool="read_file", args={"path": "inner/secret.txt"})
    assert SECRET not in api.get(f"{api.submit(repo=str(folder), plan=[reading])}/events").text


def test_hidden_files_cannot_be_named(api, folder):
    project(folder, {".env": SECRET})
    assert "hidden" in refusal(api, docs=[f"{folder}/.env"])
    assert "hidden" in refusal(api, repo=f"{folder}/.git")


def test_a_plan_is_never_a_path_and_names_no_model_file(api, model, outside):
    weights = f" LOCAL : {outside}/secret.txt"
    assert refusal(api, model=weights).startswith("model: ")
    assert refusal(api, candidate_model=["openai:other", weights]).startswith("candidate_model: ")
    assert refusal(api, plan=[{**task("a", "researcher"), "MODEL": weights}]).startswith("plan: ")
    as_path = {"plan": str(outside / "plan.json")}
    assert "not a file's name" in api.post("/v1/jobs", json={"goal": "Go."} | as_path).text

    model.respond = script(plan=[finish(tasks=[task("a", "researcher")])])
    job = api.submit(approve=True)
    api.until(job, "waiting_for")
    assert api.post(f"{job}/approve", json=as_path).status_code == 422
    assert (
        api.post(f"{job}/approve", json={"plan": [task("a", "researcher", model=weights)]}).status_code == 403
    )
    assert api.post(f"{job}/reject").json()["state"] == "cancelled"


def test_variables_and_folders_are_not_to_be_had_through_an_earlier_job(api, client, outside):
    assert refusal(api, setup="env", setup_env=["HOME"]).startswith("setup_env: ")
    waiting = {"plan": plan(task("a", "researcher")), "approve": True, "no_memory": True}
    for options in ({"repo": outside}, {"docs": outside}, {"setup_env": ["HOME"]}):
        first = client.submit("Go.", **waiting, **options)
        second = client.submit("Go on.", after=first.id, **waiting)
        assert refusal(api, after=first.id).startswith("after: ")
        assert refusal(api, after=second.id).startswith("after: ")
        second.cancel()
        first.cancel()
    own = api.until(api.submit(mode="react"), "ended")
    assert api.until(api.submit(mode="react", after=own["id"]), "ended")["state"] == "succeeded"


def test_rolecalls_own_files_stay_closed_inside_an_allowed_folder(tmp_path):
    project(tmp_path, {"data/home/redis.conf": SECRET, "etc/rolecall.toml": SECRET}, commit=False)
    settings = Settings(home=tmp_path / "data/home", file=tmp_path / "etc/rolecall.toml")
    admission = Allowlist(settings, [tmp_path], [])
    for docs in (".", "data", "data/home/redis.conf", "etc", "etc/rolecall.toml"):
        with pytest.raises(NotAllowed, match="own data"):
            admission.options({"docs": [docs]})
    with pytest.raises(NotAllowed, match="own data"):
        admission.options({"repo": "data/home"})


def test_with_no_folder_allowed_not_even_the_working_one_is(tmp_path):
    with pytest.raises(NotAllowed, match="allows none"):
        Allowlist(Settings(home=tmp_path), [], []).options({"repo": "."})


def test_a_url_must_lie_below_an_allowed_one(tmp_path):
    starts = ["https://git.example/team", "git@git.example:team/", "https://docs.example"]
    admission = Allowlist(Settings(home=tmp_path), [], starts)
    for url in ("https://git.example/team/a.git", "git@git.example:team/a", "https://docs.example/a%20b?c=d"):
        assert admission.options({"repo": url, "docs": [url]}) == {"repo": url, "docs": [url]}
    for url in (
        "https://git.example/team-two/a",
        "https://git.example/team/../other/a",
        "https://git.example/team/%2e%2e/other",
        "https://git.example/team/%252e%252e/other",
        "http://git.example/team/a",
        "https://docs.example.other.example/",
        "https://docs.example@other.example/",
        "https://docs.example:1/",
        "git@git.example:other/a",
    ):
        with pytest.raises(NotAllowed):
            admission.options({"repo": url})
    for start in ("file:///", "https://", "git.example"):
        with pytest.raises(InputError, match="--allow-url"):
            Allowlist(Settings(home=tmp_path), [], [start])
