"""A row of a batch follows another by naming its key in `after`."""

import pytest

from rolecall import InputError
from support.scripts import plan, project, task


def writing(name, **options):
    step = task("write", "developer", tool="write_file", arguments={"path": name, "content": "Text.\n"})
    return {"goal": f"Write {name}.", "plan": plan(step)} | options


def test_a_row_waits_for_the_row_that_it_names_and_starts_from_its_files(client, tmp_path):
    first, second = (f"{tmp_path.name}-{number}" for number in (1, 2))
    listing = {"goal": "List.", "after": second, "plan": plan(task("list", "researcher", tool="list_files"))}
    rows = [writing("second.txt", key=second, after=first), writing("first.txt", key=first)]
    options = {"repo": project(tmp_path, {"README": "Text.\n"}), "no_memory": True}

    jobs = client.submit_batch(rows, **options)
    *again, added = client.submit_batch([*rows, listing], **options)

    assert [job.id for job in again] == [job.id for job in jobs]
    assert [job.status().key for job in jobs] == [second, first]
    assert {"first.txt", "second.txt"} <= set(added.wait(timeout=150).answer.split())
    assert "first.txt" not in jobs[0].diff_text()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"key": "a"}, {"after": "A"}], "row 2: `after` is 'A', which is neither the key of a row nor"),
        ([{"key": "a", "after": "a"}], r"row 1: it would wait for itself \('a' after 'a'\)"),
        (
            [{"after": 1}, {"key": 1, "after": 2}, {"key": 2, "after": 3}, {"key": 3, "after": 1}],
            r"row 2: it would wait for itself \('1' after '2' after '3' after '1'\)",
        ),
    ],
)
def test_an_unknown_key_or_a_cycle_submits_nothing(client, rows, message):
    newest = [each.id for each in client.jobs(1)]
    with pytest.raises(InputError, match=message):
        client.submit_batch({"goal": "Go."} | row for row in rows)
    assert [each.id for each in client.jobs(1)] == newest


def test_a_row_may_still_follow_a_job_by_its_id_and_a_lone_job_cannot_follow_itself(client, run, model):
    earlier, _ = run("Say hello.", mode="react")
    [job] = client.submit_batch([{"goal": "Go on.", "after": earlier.id}], mode="react", no_memory=True)
    assert (job.wait(timeout=150).state, "Say hello." in model.requests[-1].text) == ("succeeded", True)
    with pytest.raises(InputError, match="There is no job 'own'"):
        client.submit("Go.", key="own", after="own")
