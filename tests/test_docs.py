"""The docs run, link to what exists, and name every command, verb and export."""

import inspect
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import memstore
from memstore.cli import COMMANDS, cli

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
BY_MEANING = re.compile(r", semantic=True|^.*# by meaning$", re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    return [block for block in BLOCK.findall(read(page)) if block[0] in ("python", "console")]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    """As for a reader who has left `semantic` out, which the pages allow."""
    monkeypatch.chdir(tmp_path)
    run((language, BY_MEANING.sub("", code)) for language, code in examples(page))


@pytest.mark.parametrize("page", [README, ROOT / "docs/tutorial.md"], ids=lambda page: page.name)
def test_the_first_set_up_runs_as_written(page, sentence_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(examples(page))


def run(blocks):
    names = {"__name__": "example"}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, "example", "exec"), names)
            continue
        for command in re.findall(r"^\$ memstore (.*)", code.replace("\\\n", " "), re.MULTILINE):
            result = CliRunner().invoke(cli, shlex.split(command, comments=True), catch_exceptions=False)
            assert result.exit_code in (0, 1), f"memstore {command}\n{result.output}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_the_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", read(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES if page != README]
    assert [path for path in paths if f"({path})" not in read(README)] == []


@pytest.mark.parametrize("name", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_files_and_folders_that_a_page_names_exist(name):
    folders = [ROOT, *ROOT.glob("memstore/**/"), *ROOT.glob("tests/**/")]
    named = re.findall(r"`([\w./]+(?:/|\.py|\.toml))`", read(ROOT / name))
    assert named
    assert [path for path in named if not any((folder / path).exists() for folder in folders)] == []


def test_the_command_reference_lists_exactly_the_commands():
    rows = re.findall(r"^\|.*", read(ROOT / "docs/commands.md"), re.MULTILINE)
    listed = re.findall(r"`([a-z-]+)`", "\n".join(rows))
    assert sorted(listed) == sorted(COMMANDS)


def test_the_api_reference_names_every_export_and_verb():
    verbs = [name for name, _ in inspect.getmembers(memstore.Store) if not name.startswith("_")]
    page = read(ROOT / "docs/api.md")
    assert [name for name in (*memstore.__all__, *verbs) if not re.search(rf"[`.]{name}\b", page)] == []
