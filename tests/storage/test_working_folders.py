"""A working folder is used again and shares its dependencies, yet no command leaves a trace for the next."""

import random

import pytest

from rolecall.files.cache import size_of
from rolecall_workers.sandbox import has_overlays
from rolecall_workers.tools.reading import list_files, read_file
from rolecall_workers.tools.searching import search_files
from rolecall_workers.workspace import Workspace
from rolecall_workers.workspace.folders import sandbox_of
from support.scripts import project
from support.workspaces import Context

INSTALL = """#!/bin/sh
mkdir -p node_modules/large node_modules/.bin
head -c 3000000 /dev/zero > node_modules/large/data
echo 'a needle' > node_modules/large/index.js
echo "$PWD" > node_modules/large/home
ln -s ../part1 node_modules/own
echo cached > ~/cached
"""
SHOW = """set -e; [ "$(cat node_modules/large/home)" = "$PWD" ]; git status --short; cd ..
find . -name .git -prune -o -name lent -prune -o ! -path './tmp*' ! -name . -printf '%p %y %m %l\n' | sort
cat home/cached work/node_modules/large/index.js work/part*/* work/*.txt | cksum"""
MISCHIEF = [
    "echo 9 > part1/1.txt; ln part2/9.txt part2/other-name",
    "touch -r part2/2.txt $TMPDIR/t; echo 7 > part2/2.txt; touch -r $TMPDIR/t part2/2.txt",
    "rm -rf node_modules; mkdir node_modules",
    "echo broken > node_modules/large/index.js; rm node_modules/large/home",
    "rm -r part3; ln -s part4 part3",
    "mv part5 part55; chmod 500 part0; chmod +x part6/*",
    "echo x > ~/cached; echo x > ~/.profile; touch conftest.py ../sitecustomize.py",
    "rm -rf ../venv ../home; ln -s /nowhere ../venv",
    "git commit -qam Mine --allow-empty; git stash -q; rm .git/HEAD",
    "cd ..; rm -rf work; ln -s home work",
]


@pytest.fixture(params=["bubblewrap", "landlock"])
def context(request, tmp_path, new_host, monkeypatch):
    new_host()
    project(tmp_path / "tools", {"bin/npm": INSTALL}, commit=False)
    (tmp_path / "tools/bin/npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "tools/bin"), prepend=":")
    files = {f"part{number % 7}/{number}.txt": f"{number}\n" for number in range(320)} | {"top.txt": "top\n"}
    context = Context(project(tmp_path / "repo", files), setup="npm ci")
    context.settings = context.settings.but(sandbox=request.param)
    with context.workspace:
        yield context


def test_whatever_a_command_does_the_next_finds_the_folder_as_new(context):
    changes = {"top.txt": "changed\n", "part1/new.txt": "new\n"}
    clean, changed = context.run(SHOW), context.run(SHOW, changes)
    assert not clean.status and clean.output != changed.output
    places, chance = set(), random.Random(3)
    for mischief in MISCHIEF:
        places.add(context.run(f"pwd; {mischief}", chance.choice([changes, {}])).output.split()[0])
        files, expected = chance.choice([(changes, changed), ({}, clean)])
        assert context.run(SHOW, files).output == expected.output, mischief
    assert len(places) == 1


def test_two_folders_at_once_do_not_see_each_other_and_share_dependencies_where_the_sandbox_can(context):
    with Workspace(context) as one, Workspace(context) as other:
        one.run("echo mine > node_modules/large/index.js; echo mine > top.txt", 60)
        assert other.run("cat node_modules/large/index.js top.txt", 60).output == "a needle\ntop\n"
        assert (size_of(other.folder.work / "node_modules") < 10**6) == has_overlays(sandbox_of(context))


def test_an_agent_reads_and_searches_the_dependencies(context):
    assert "node_modules/large/index.js" in list_files(context, "node_modules/large")
    assert read_file(context, "node_modules/large/index.js") == "a needle"
    assert read_file(context, "node_modules/own/1.txt") == "1"
    assert search_files(context, "needle", "node_modules") == "node_modules/large/index.js:1:a needle"


def test_an_installed_file_outlasts_a_commit_that_has_one_in_its_place(context):
    name = "node_modules/large/index.js"
    assert context.run(f"cat {name}", {name: "mine\n"}).output == "mine\n"
    assert context.run(f"cat {name}").output == "a needle\n"
