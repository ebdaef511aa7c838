"""A snapshot and a log cost what differs from those already stored, and come back whole on any host."""

import os
import random
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecall.files import packs, stat_cache
from rolecall.files.cache import TRIM_SECONDS, Hold, entry_named, trim, trim_when_due
from rolecall.files.git_log import GitLog
from rolecall.files.history import History
from rolecall.files.repository import Repository
from rolecall.files.snapshots import take_snapshot
from rolecall.protocol.job_spec import snapshot_blob
from support.scripts import git, project


def lines(chance, count=200):
    return "".join(f"{chance.getrandbits(128):x}\n" for _ in range(count))


@pytest.fixture
def repo(tmp_path):
    chance = random.Random(1)
    return project(
        tmp_path / "repo", {f"part{number % 7}/{number}.txt": lines(chance) for number in range(120)}
    )


def commit_a_line(repo, number):
    with (repo / "part0/0.txt").open("a") as file:
        file.write(f"line {number}\n")
    git(repo, "commit", "-qam", f"Add line {number}")


def stored_size(store, snapshot):
    return sum(store.blobs.facts(name).size for name in (snapshot_blob(snapshot.commit), snapshot.git_log))


def test_a_one_line_commit_costs_little_from_any_clone_and_any_host(store, repo, new_host, tmp_path):
    new_host()
    first = stored_size(store, take_snapshot(str(repo), store.blobs, history_commits=300))
    for number, place in enumerate([repo, repo, tmp_path / "clone"]):
        commit_a_line(repo, number)
        if place != repo:
            new_host()
            git(tmp_path, "clone", "-q", repo, place)
        snapshot = take_snapshot(str(place), store.blobs, history_commits=300)
        assert stored_size(store, snapshot) < first / 100
    new_host()
    log = GitLog.read(snapshot.git_log, store.blobs)
    history = packs.repository_with(snapshot.git_log, store.blobs)
    assert history.git("log", "-p", log.head).count(b"\n+line ") == 3


def test_any_line_of_edits_gives_the_files_on_disk_here_and_on_another_host(
    store, repo, new_host, tmp_path, monkeypatch
):
    monkeypatch.setattr(packs, "LONGEST_CHAIN", 4)
    monkeypatch.setattr(stat_cache, "SETTLED_NS", 0)
    chance, taken = random.Random(2), {}

    def same_size_and_time(file):
        facts = file.stat()
        file.write_bytes(file.read_bytes()[::-1])
        os.utime(file, ns=(facts.st_atime_ns, facts.st_mtime_ns))

    edits = [
        same_size_and_time,
        lambda file: file.unlink(),
        lambda file: file.chmod(file.stat().st_mode ^ 0o100),
        lambda file: file.rename(file.with_name(f"é {file.name}")),
        lambda file: (file.unlink(), file.mkdir(), (file / "inner.txt").write_text(lines(chance))),
        lambda file: (shutil.rmtree(file.parent), file.parent.symlink_to("elsewhere")),
    ]
    new_host()
    for edit in edits * 2:
        edit(chance.choice(sorted(path for path in repo.glob("part*/*.txt") if path.is_file())))
        files = {str(path.relative_to(repo)): path for path in repo.rglob("*") if ".git" not in path.parts}
        plain = Repository.create(tmp_path / f"plain-{len(taken)}")
        expected = plain.commit([], {name: path for name, path in files.items() if not path.is_dir()})
        assert take_snapshot(str(repo), store.blobs).commit == expected
        taken[expected] = plain.diff(plain.commit([], {}), expected)
    new_host()
    for commit in chance.sample(list(taken), len(taken)):
        cached = History(commit, store.blobs, None).repository
        assert cached.diff(cached.commit([], {}), commit) == taken[commit]


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=300))
def test_chains_stay_short_and_their_cuts_write_little_again(changes):
    chain, written = [10**9], 0
    for change in changes:
        kept = packs.links_kept(chain)
        chain[kept:] = [sum(chain[kept:]) + change]
        written += chain[-1]
        assert len(chain) <= packs.LONGEST_CHAIN
    assert chain[0] == 10**9
    assert written <= 12 * sum(changes)


def test_a_snapshot_whose_base_has_expired_is_stored_again(store, redis, repo, new_host):
    new_host()
    first = take_snapshot(str(repo), store.blobs).commit
    commit_a_line(repo, 1)
    second = take_snapshot(str(repo), store.blobs).commit
    redis.client.delete(f"rolecall:blob:{snapshot_blob(first)}")
    assert take_snapshot(str(repo), store.blobs).commit == second
    new_host()
    assert len(History(second, store.blobs, None).repository.listing(second)) == 120


def test_a_cached_repository_with_an_emptied_file_is_fetched_again(store, repo, new_host):
    cache, commit = new_host(), take_snapshot(str(repo), store.blobs).commit
    for pack in cache.glob("packs/*/git/objects/pack/*.pack"):
        pack.unlink()
        pack.touch()
    assert len(History(commit, store.blobs, None).repository.listing(commit)) == 120


def test_a_routine_trim_leaves_room_under_the_cap_and_soon_comes_again(new_host):
    cache = new_host()
    for number in range(20):
        with Hold(entry_named("packs", str(number))) as hold:
            (hold.entry / "content").write_bytes(b"." * 100_000)
    trim_when_due(1_000_000)
    assert len(list(cache.glob("packs/*"))) == 6
    due = (cache / "next-trim").stat()
    assert due.st_mtime <= due.st_ctime + TRIM_SECONDS + 1


def test_the_cache_drops_the_least_recently_used_down_to_its_cap_and_never_what_is_held(new_host):
    cache = new_host()
    for age, name in enumerate(["new", "old", "held", "older"]):
        with Hold(entry_named("packs", name)) as hold:
            (hold.entry / "content").write_bytes(b"." * 100_000)
            os.utime(hold.entry / "used", (time := hold.entry.stat().st_mtime - 60 * age, time))
    with Hold(entry_named("folders", "abandoned")), Hold(entry_named("packs", "held")) as held:
        os.utime(held.entry / "used", (0, 0))
        assert 300_000 < trim(cache, 350_000) < 350_000
        assert {path.name for path in cache.glob("[pf]*/*")} == {"new", "old", "held", "abandoned"}
    trim(cache, 10**9)
    assert {path.name for path in cache.glob("[pf]*/*")} == {"new", "old"}


def test_a_folder_that_has_just_been_taken_is_soon_measured_again(new_host):
    cache = new_host()
    with Hold(entry_named("folders", "growing")) as hold:
        assert trim(cache, 10**9) < 100_000
        (hold.entry / "content").write_bytes(b"." * 100_000)
        for note in ("used", "size-in-use"):
            os.utime(hold.entry / note, (then := hold.entry.stat().st_mtime - 5, then))
        assert trim(cache, 10**9) > 100_000


def test_a_folder_of_any_depth_is_measured_and_removed(new_host):
    cache = new_host()
    with Hold(entry_named("folders", "deep")) as hold:
        subprocess.run(["mkdir", "-p", "d/" * 1500], cwd=hold.entry, check=True)
        (hold.entry / "d/d").chmod(0)
        (hold.entry / "content").write_bytes(b"." * 100_000)
        assert trim(cache, 10**9) > 100_000
    trim(cache, 10**9)
    assert not list(cache.glob("folders/*"))
