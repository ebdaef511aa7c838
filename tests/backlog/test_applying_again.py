"""`apply` after a retry, and after the repository has moved on."""

from support.scripts import FIXED, finish, git, project, script, write


def test_after_a_retry_apply_adds_a_commit_and_keeps_the_users_own(run, model, cluster, tmp_path):
    repo = project(tmp_path)
    model.respond = script(
        main=[write("calc.py", FIXED), finish(), write("calc.py", f'"""Sums."""\n{FIXED}')]
    )
    job, _ = run(repo=repo, role="developer")
    branch = job.apply()
    assert "already" in cluster.run("apply", job.id, status=2).stderr
    git(repo, "switch", "-q", branch)
    (repo / "NOTES").write_text("Mine.\n")
    git(repo, "add", "NOTES")
    git(repo, "commit", "-qm", "Add notes")

    job.retry(feedback="Add a docstring.")
    assert job.wait(150).verified
    assert "checked out" in cluster.run("apply", job.id, status=2).stderr
    git(repo, "switch", "-q", "main")
    assert "has moved" not in cluster.run("apply", job.id).stderr
    assert git(repo, "log", "--format=%s", branch).splitlines() == [
        "Revise: Fix add",
        "Add notes",
        "Fix add",
        "Start",
    ]
    assert git(repo, "show", f"{branch}:calc.py", f"{branch}:NOTES") == f'"""Sums."""\n{FIXED}Mine.\n'


def test_apply_says_when_the_base_has_moved(run, model, cluster, tmp_path):
    repo = project(tmp_path)
    model.respond = script(main=[write("calc.py", FIXED)])
    job, _ = run(repo=repo, role="developer")
    git(repo, "commit", "-qm", "Later", "--allow-empty")
    warning = cluster.run("apply", job.id).stderr
    assert "has moved by 1 commit" in warning
    assert f"rolecall refresh {job.id}" in warning
