"""What holds for every page: links lead somewhere, and commands and settings exist."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import click
import pytest

from plantwatch.cli import build_cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.M | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


@every_page
def test_commands_and_their_options_exist(page):
    commands, unknown = build_cli().commands, []
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("plantwatch ") and not line.startswith("plantwatch -"):
            _, name, *words = shlex.split(line, comments=True)
            command = commands[name]
            known = {o for one in command.get_params(click.Context(command)) for o in one.opts}
            options = {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)}
            unknown += options - known - {o for one in command.params for o in one.secondary_opts}
    assert not unknown


@every_page
def test_toml_and_python_blocks_parse(page):
    assert all(isinstance(tomllib.loads(text), dict) for text in blocks(page, "toml"))
    assert all(compile(text, page.name, "exec") for text in blocks(page, "python"))


def test_the_config_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "reference"))
    assert script["PAGE"].read_text("utf-8") == script["reference"](), "run scripts/reference"


def test_the_config_reference_has_every_table():
    from plantwatch.config import _File

    assert set(_File.model_fields) <= anchors(ROOT / "docs" / "config.md")
