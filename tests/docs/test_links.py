"""The docs lead only to pages, headings and source files that exist, and their maps leave nothing out."""

import re
from typing import get_args

import pytest

from rolecall.config.tables import TeamSettings
from rolecall.protocol.tasks import TaskKind
from support.pages import PAGES, ROOT, anchors_of, blocks_of, code_in_prose, links_of

CONTRIBUTING = ROOT / "CONTRIBUTING.md"
EACH_PAGE = pytest.mark.parametrize("page", [*PAGES, CONTRIBUTING], ids=lambda page: page.name)
SOURCE_PATH = re.compile(
    r"(?<![\w/.~-])(?:shared|manager|workers|tests|benchmarks|examples|bin|\.ci)/[\w./-]*"
)


def first_column(page, heading):
    """Returns the names in the first column of the table whose header starts with `heading`."""
    table = page.read_text("utf-8").partition(f"\n| {heading} |")[2].partition("\n\n")[0]
    return set(re.findall(r"^\| `([^`]+)` \|", table, re.MULTILINE))


@EACH_PAGE
def test_relative_links_lead_to_a_file_and_a_heading(page):
    for link in links_of(page):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors_of(target), link


@EACH_PAGE
def test_source_paths_exist(page):
    texts = [*code_in_prose(page), *(block.text for block in blocks_of(page))]
    paths = {path for text in texts for path in SOURCE_PATH.findall(text)}
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_index_links_to_every_page():
    pages = {page.name for page in (ROOT / "docs").glob("*.md")}
    assert pages - set(links_of(ROOT / "docs/index.md")) == {"index.md"}


@pytest.mark.parametrize(
    "package", ["shared/rolecall", "manager/rolecall_manager", "workers/rolecall_workers"]
)
def test_the_tree_names_each_module_and_folder_of_a_package(package):
    folder = ROOT / package
    present = {path.name for path in folder.glob("*.py")}
    present |= {f"{path.parent.name}/" for kind in ("py", "jinja") for path in folder.glob(f"*/*.{kind}")}
    assert first_column(CONTRIBUTING, f"In `{package}/`") | {"__init__.py"} == present


def test_the_tables_name_every_task_kind_and_every_key_of_the_team():
    assert first_column(ROOT / "docs/architecture.md", "Kind") == set(get_args(TaskKind))
    assert first_column(ROOT / "docs/settings.md", "Key | Meaning | Default") == set(
        TeamSettings.model_fields
    )
