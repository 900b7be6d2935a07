"""What the manual points to exists: pages, headings, files, options and public names."""

import os
import re
import shlex

import pytest

import bagwood
from bagwood.cli import bagwood as group
from tests.docs.pages import PAGES, ROOT, blocks, prose

# Paths that a user makes, or that lie inside a run.
NOT_IN_THE_REPOSITORY = {"build/docs", "report/index.html"}


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The page or file of each link, from the top of the repository, and its heading."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield os.path.normpath(os.path.join(os.path.dirname(page), path)) if path else page, anchor


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert (ROOT / path).exists()
        assert not anchor or anchor in anchors(path)


def test_the_readme_links_to_every_page():
    unlinked = set(PAGES) - {path for path, _ in links("README.md")}
    assert unlinked == {"README.md", "docs/index.md", "docs/reference/changelog.md"}


@pytest.mark.parametrize("page", PAGES)
def test_named_files_exist(page):
    """A path is from the top of the repository, or from inside one of the two packages."""
    folders = [ROOT, ROOT / "trainer/bagwood", ROOT / "cluster/bagwood_cluster"]
    names = {each.name for folder in folders for each in folder.iterdir() if each.is_dir()}
    starts = "|".join(map(re.escape, names - {"runs", "build"}))  # Those two hold what make writes.
    paths = set(re.findall(rf"`((?:{starts})/[a-z_./-]*)`", prose(page))) - NOT_IN_THE_REPOSITORY
    assert [path for path in paths if not any((f / path).exists() for f in folders)] == []


def test_pages_that_the_source_names_exist():
    sources = [path for top in ("trainer", "cluster") for path in (ROOT / top).rglob("*.py")]
    named = {name for path in sources for name in re.findall(r"docs/\S+?\.md", path.read_text())}
    assert named - set(PAGES) == set()


@pytest.mark.parametrize("page", [page for page in PAGES if "extending" not in page])
def test_options_exist(page):
    commands = {name: group.get_command(None, name) for name in group.list_commands(None)}
    options = {o for c in commands.values() for p in c.params for o in p.opts + p.secondary_opts}
    assert set(re.findall(r"`(--[a-z-]+)", prose(page))) - {"--help"} <= options
    for language, text in blocks(page):
        if language == "bash":
            for name, rest in re.findall(r"(?m)^bagwood (\w+)(.*)", text.replace("\\\n", "")):
                commands[name].make_context(name, shlex.split(rest, comments=True))


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/reference/estimators.md").read_text()
    assert set(re.findall(r":: bagwood\.(\w+)", text)) == set(bagwood.__all__)
    commands = re.search(":commands: (.*)", (ROOT / "docs/reference/command.md").read_text())[1]
    assert set(commands.split(", ")) == set(group.list_commands(None))
