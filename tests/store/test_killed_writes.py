"""A writer that is killed leaves the file that it was about to rename."""

import subprocess
import sys

from tests.support import contents, toy, train

DIE_BEFORE_THE_RENAME = """
import os, sys
from bagwood.store.location import RunLocation
os.replace = lambda *_: os._exit(9)
RunLocation(sys.argv[1]).put(sys.argv[2], b"half")
"""


def test_a_resumed_run_removes_them_from_every_folder(tmp_path):
    out = tmp_path / "run"
    train(toy(), 5, out)
    subprocess.run([sys.executable, "-c", DIE_BEFORE_THE_RENAME, out, "oob/votes/c/0/0"])
    (left,) = out.rglob("*.partial")
    for folder in [out, *(path for path in out.rglob("*") if path.is_dir())]:
        (folder / left.name).touch()
    (out / "notes.partial").write_text("The user's own.")

    assert train(toy(), 7, out).trees_grown == 2
    assert list(out.rglob("*.partial")) == [out / "notes.partial"]
    assert contents(out) == contents(train(toy(), 7).run)
