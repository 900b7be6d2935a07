"""Takes the manual's pictures of the report and the live page: python -m tests.docs.screenshots"""

import io
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.conftest import OFFLINE
from tests.docs.pages import ROOT, blocks, run_shell
from tests.support import BAGWOOD


def save(tab, name, height):
    picture = Image.open(io.BytesIO(tab.screenshot())).convert("RGB").crop((0, 0, 960, height))
    picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(
        ROOT / "docs/pictures" / name, optimize=True
    )


def report(tab):
    """Of the tutorial's first forest."""
    examples = blocks("docs/tutorial.md")
    exec(next(text for language, text in examples if language == "python"), {})
    run_shell(next(text for language, text in examples if language == "sh"))
    tab.goto(Path("wine.zarr/report/index.html").resolve().as_uri())
    save(tab, "report.png", 858)


def live_page(tab):
    command = [*BAGWOOD, "train", "usps", "--method=forest", "--trees=5000", "--out", "usps.zarr"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        try:
            tab.goto(next(line.split()[1] for line in driver.stderr if line.startswith("Progress")))
            half_done = re.compile(r"^[34],\d+ of")
            expect(tab.locator("dd").first).to_have_text(half_done, timeout=300_000)
            save(tab, "live.png", 625)
        finally:
            driver.send_signal(signal.SIGINT)
            driver.communicate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        os.chdir(folder)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        tab = browser.new_page(viewport={"width": 960, "height": 860})
        report(tab)
        live_page(tab)
