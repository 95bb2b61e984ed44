"""Run the docs' `sh` and `python` blocks. `bash` and `py` blocks need a cluster, a browser or the user's own data."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.S)


def case(page):
    return pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.stem in ("training", "microbes") else [])


@pytest.mark.parametrize("page", [case(page) for page in PAGES if blocks(page)])
def test_examples_run(run, page):
    shutil.copytree(ROOT / "examples", "examples")
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
        for command in re.findall(r"\bmus4mc (.*)", code) if language == "sh" else ():
            result = run(*shlex.split(command, comments=True))
            assert result.status == 0, (command, result.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
