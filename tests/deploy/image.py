"""deploy/Dockerfile, as Docker's own parser reads it."""

from pathlib import Path

import dockerfile

PROJECT = Path(__file__).parents[2]
DEPLOY = PROJECT / "deploy"


def instructions(name):
    parsed = dockerfile.parse_file(str(DEPLOY / "Dockerfile"))
    return [each.value for each in parsed if each.cmd.upper() == name]


def pins():
    lines = (DEPLOY / "constraints.txt").read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))
