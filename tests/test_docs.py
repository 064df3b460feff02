import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import trunkline
from scripts.reference import pages
from trunkline.hub.config import Config, load_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def file_name(block):
    """A block that starts with a comment such as `# reviews.py` is a file for the page's examples."""
    return (named := re.match(r"# ([\w-]+\.(py|yaml))\b", block)) and named[1]


def is_config(block):
    keys = set(re.findall(r"^(\w+):", block, re.MULTILINE))
    return file_name(block) == "trunkline.yaml" or (
        not file_name(block) and keys and keys <= Config.model_fields.keys()
    )


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.is_file()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def by_page(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


def test_the_references_are_up_to_date():
    stale = [page.name for page, text in pages().items() if page.read_text(encoding="utf-8") != text]

    assert not stale, "Run: python scripts/reference.py"


@by_page("python")
def test_the_python_examples_run(page, tmp_path):
    for block in blocks(page, "python") + blocks(page, "yaml"):
        if name := file_name(block):
            (tmp_path / name).write_text(block, encoding="utf-8")

    for block in blocks(page, "python"):
        (script := tmp_path / (file_name(block) or "example.py")).write_text(block, encoding="utf-8")
        runner = ["-m", "pytest"] if script.name.startswith("test_") else []
        ran = subprocess.run(
            [sys.executable, *runner, script], cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.parametrize(
    "block",
    [block for page in PAGES for block in blocks(page, "yaml") if is_config(block)],
    ids=lambda block: block.split()[0],
)
def test_the_sample_configs_are_valid(block, tmp_path, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", block):
        monkeypatch.setenv(variable, os.environ.get(variable) or "aSampleValueOfThirtyTwoCharacter")
    (file := tmp_path / "trunkline.yaml").write_text(block, encoding="utf-8")

    assert load_config(file).model_fields_set


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = [link for link in re.findall(r"\]\(([^)\s]+)", prose) if "://" not in link]

    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text(encoding="utf-8")
    ] == []


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(
        r"`([\w/]+/)\{?([\w,]+)\}?\.py`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    )
    files = [f"{folder}{name}.py" for folder, names in named for name in names.split(",")]

    assert len(files) > 50
    assert [file for file in files if not (ROOT / "src/trunkline" / file).exists()] == []


def test_every_export_exists():
    assert [name for name in trunkline.__all__ if not hasattr(trunkline, name)] == []
