"""Every sample is checked against the product, whether or not it can run here."""

import ast
import json
import re
import tomllib

import pytest
import yaml

import rolecall
import rolecall.testing
from rolecall.client.plan_files import read_plan
from rolecall.config import _FROM_ENVIRONMENT, Settings
from rolecall.config.tables import ModelSettings
from support import commands
from support.pages import PAGES, ROOT, Block, blocks_of, code_in_prose

EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def in_language(page, *languages):
    return [block for block in blocks_of(page) if block.language in languages]


def merged(earlier, later):
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {name: merged(earlier.get(name), value) for name, value in later.items()}


def read(name):
    return (ROOT / "docs" / name).read_text("utf-8")


@EACH_PAGE
def test_commands_and_flags_exist(page):
    for block in in_language(page, "sh"):
        for line in block.lines:
            commands.check_command(line)
    for code in code_in_prose(page):
        if re.match(r"(bin/)?rolecall ", code):
            commands.check_command(re.sub(r"[\[\]]", "", code), whole=False)


@EACH_PAGE
def test_python_imports_only_public_names(page):
    for block in in_language(page, "python"):
        for node in ast.walk(ast.parse(block.text, str(block))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("rolecall"):
                public = {"rolecall": rolecall, "rolecall.testing": rolecall.testing}[node.module]
                assert {each.name for each in node.names} <= set(public.__all__)


@EACH_PAGE
def test_settings_and_plans_are_valid(page):
    """A block of settings may build on those above it. TOML of another kind names its file in a comment."""
    settings = {}
    for block in in_language(page, "toml"):
        values = tomllib.loads(block.text)
        if not re.match(r"#.*\b(?<!rolecall)\.toml", block.text):
            settings = merged(settings, values)
            Settings.model_validate(settings)
    for block in in_language(page, "yaml", "json"):
        value = (json.loads if block.language == "json" else yaml.safe_load)(block.text)
        if isinstance(value, dict) and any("instruction" in task for task in value.get("tasks", ())):
            read_plan(value, Settings.model_validate(settings).cards(), {})


def test_the_reference_names_every_command_job_option_and_setting():
    named = {word for code in code_in_prose(ROOT / "docs/commands.md") for word in code.split()}
    flags = [flag for each in commands.ROOT.commands["run"].params for flag in each.opts if flag[0] == "-"]
    assert {*flags, *(word for words in commands.all_commands() for word in words)} - named == set()
    settings = {*Settings.model_fields, *ModelSettings.model_fields} - {"file", "script", "test_model_url"}
    variables = {f"ROLECALL_{name.upper()}" for name in _FROM_ENVIRONMENT}
    assert (settings | variables) - set(re.findall(r"\w+", read("settings.md"))) == set()


@pytest.mark.parametrize(
    "line",
    [
        "rolecall stats JOB",
        "A=1 bin/rolecall jobs --sate failed | head",
        "rolecall wait $(rolecall submit goal --rep .)",
        "rolecall memory serch backups",
        "rolecall answer JOB",
        "rolecall status JOB JOB > out",
    ],
)
def test_a_wrong_command_is_noticed(line):
    with pytest.raises(Exception, match=r"such|missing|too many"):
        commands.check_command(line)


@pytest.mark.parametrize(
    "outside", ["gh issue list", "# Needs a key", "export A=redis://host", "echo $(curl a)"]
)
def test_a_block_runs_up_to_the_line_that_needs_the_outside(outside):
    assert Block(ROOT, 1, "sh", f"rolecall jobs\n{outside}\nrolecall down\n").runnable == ["rolecall jobs"]
