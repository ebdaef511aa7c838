from support.scripts import FIXED, finish, project, script, task, write

SETTINGS = """
roles.coder = { prompt = "You write code.", tools = ["read_file", "write_file", "run_command"] }
roles.critic = { prompt = "You judge code.", gate = true }
team = { roles = ["coder", "critic"], develop = "coder", review = "critic" }
"""


def test_a_team_of_the_users_own_roles_verifies_a_change_with_no_built_in_worker(
    new_cluster, model, tmp_path
):
    cluster = new_cluster(SETTINGS)
    model.respond = script(plan=[finish(tasks=[task("fix", "coder")])], fix=[write("calc.py", FIXED)])
    result = cluster.json("run", "Fix add.", "--repo", project(tmp_path), "--mode", "team", "--no-memory")

    assert (result["state"], result["verified"]) == ("succeeded", True)
    assert {(each["kind"], each["role"]) for each in result["tasks"]} == {
        ("baseline", "coder"),
        ("agent", "coder"),
        ("review", "critic"),
        ("verify", "coder"),
    }
    assert "developer" not in model.requests[0].text
    assert {name for name, role in cluster.json("queues")["roles"].items() if role["workers"]} <= {
        "coder",
        "critic",
        "manager",
    }
