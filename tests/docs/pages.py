"""Reads the manual's pages, and runs their examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(str(p.relative_to(ROOT)) for p in (ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\S*)\n(.*?)^```", re.S | re.M)


def blocks(page):
    """The language and the text of each fenced block."""
    return BLOCK.findall((ROOT / page).read_text())


def prose(page):
    return BLOCK.sub("", (ROOT / page).read_text())


def run_shell(commands):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", commands], env={**os.environ, "PATH": path}, check=True)


def run_page(page, capfd, shell):
    """Runs the examples in order, checks the output that the page shows, and returns the names."""
    names, printed = {"__name__": "example"}, None
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page, "exec"), names)
            printed = capfd.readouterr().out
        elif language == "sh" and shell:
            run_shell(text)
            printed = "".join(capfd.readouterr())
        elif language != "text":
            printed = None
        elif printed is not None:
            assert set(text.splitlines()) - {""} <= set(printed.splitlines()), printed
    return names


def additions(package):
    """Each file that the page on extending writes or edits, with the text that it then has."""
    for language, text in blocks("docs/developing/extending.md"):
        name, body = text.removeprefix("# ").split("\n", 1)
        path = package / name
        if language == "py":
            yield path, body
            continue
        source = path.read_text()
        for hunk in body.split("@@\n"):
            lines = hunk.splitlines(keepends=True)
            old, new = ("".join(x[1:] for x in lines if x[0] != other) for other in "+-")
            assert source.count(old) == 1, f"{name} no longer has just one {old!r}"
            source = source.replace(old, new)
        yield path, source
