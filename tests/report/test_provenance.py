"""What a report says of the user's files and of the command, and what it must not say."""

import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from bagwood.cli import bagwood
from bagwood.cli.training.provenance import without_secrets
from bagwood.data.load import load_dataset
from bagwood.report import plot_disputed, write_report
from bagwood.store.provenance import read_provenance
from bagwood.store.stored import open_run
from tests.report.support import words
from tests.support import files_of


def table(first=0, n_rows=60):
    """Each target is unique, so it tells which row it is. Every fifth is missing."""
    x = np.random.default_rng(first).normal(size=n_rows).round(3)
    y = np.where(np.arange(n_rows) % 5, (first + np.arange(n_rows) * 7 % n_rows) + 0.5, np.nan)
    return pd.DataFrame({"x": x, "y": y})


def untidy(frame):
    """A title, empty lines, and a cell of two lines."""
    header, *rows = frame.assign(note="a").to_csv(index=False, lineterminator="\n").splitlines()
    rows[3] = rows[3].replace(",a", ',"a\nb"')
    spaced = (row + "\n" * (place % 4 == 0) for place, row in enumerate(rows))
    return "\n".join(["Survey of 2020", "", header, *spaced])


def train(data, out, *options, trees=8):
    arguments = [data, "--target=y", "--cluster=threads", "--trees", trees, "--out", out, *options]
    bagwood(["train", *map(str, arguments)], standalone_mode=False)


@pytest.mark.parametrize("side", ["oob", "test"])
def test_a_disputed_rows_number_finds_it_in_the_file(tmp_path, side):
    texts = {"oob": untidy(table()), "test": "\n\n" + untidy(table(100).dropna())}
    for name, text in texts.items():
        (tmp_path / f"{name}.csv").write_text(text)
    train(
        tmp_path / "oob.csv",
        run := tmp_path / "run",
        "--test",
        tmp_path / "test.csv",
        "--no-report",
    )
    figure = plot_disputed(run, side=side, count=20)
    numbers = re.findall(
        r"line (\d+)", " ".join(t.get_text() for t in figure.axes[0].get_yticklabels())
    )
    in_file = [float(texts[side].splitlines()[int(n) - 1].split(",")[1]) for n in numbers]
    assert len(in_file) == 20 and in_file == figure.axes[0].lines[-1].get_xdata().tolist()
    assert f"{side}.csv" in " ".join(words(figure))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_rows_of_several_files_are_placed_in_their_own(tmp_path, suffix):
    frames = {f"{name}.{suffix}": table(first) for name, first in (("a", 0), ("b", 100))}
    for name, frame in frames.items():
        getattr(frame, f"to_{suffix}")(tmp_path / name, index=False)
    rows = load_dataset(f"{tmp_path}/*.{suffix}", target="y").train
    some = np.arange(0, len(rows.y), 7)
    origins, numbers = rows.places.among(some).of(some)
    above = 2 if suffix == "csv" else 1
    found = [frames[o.split(",")[0]].y[n - above] for o, n in zip(origins, numbers, strict=True)]
    assert found == rows.y[some].tolist()


@pytest.mark.slow
def test_the_page_tells_of_the_columns_and_the_commands_and_no_file_has_a_secret(tmp_path):
    frame = table().assign(id=range(60), blank="", spare=1, price="12,5 €", shop=["a", None] * 30)
    frame.to_csv(tmp_path / "t.csv", index=False, sep="\t")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://me:hunter2@127.0.0.1:{server.server_port}/t.csv?token=hunter2"
        try:
            for trees, report in ((4, "--no-report"), (4, "--no-report"), (6, "--report")):
                train(url, run := tmp_path / "run", "--drop", "spare", report, trees=trees)
        finally:
            server.shutdown()
    assert not any(s in c for c in files_of(run).values() for s in (b"hunter2", bytes(tmp_path)))
    assert [each.trees_grown for each in read_provenance(open_run(run)).commands] == [4, 2]
    page = (run / "report/index.html").read_text()
    text = " ".join(re.sub("<[^>]*>", " ", page).split())
    for expected in (
        "bagwood train http://…/t.csv --target=y --cluster=threads --trees 6 --out …/run",
        f"numpy {np.__version__}",
        "“id” Identifies the rows",
        "“blank” Empty",
        "“spare” Named by --drop",
        "12 rows with no target",
        "price Number, in €, decimal comma",
        "50.0% “a” in 50%",
    ):
        assert expected in text
    (tmp_path / "t.csv").unlink()
    assert write_report(run, out := tmp_path / "again.html") and out.read_text() == page


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("https://host/KEY/export.csv?a=b/KEY#KEY", "https://…/export.csv"),
        ("--test=https://me:K@EY@host/t.csv;session=KEY", "--test=https://…/t.csv"),
        ("tls://me:K/EY@host:8786", "tls://…"),
        ("me:KEY@host:8786", "…"),
        ("simplecache::s3://KEY:KEY@bucket/t.csv", "simplecache::s3://…/t.csv"),
        ("/home/me/run.zarr/", "…/run.zarr"),
        ("data/t.csv", "data/t.csv"),
        ("price@noon", "price@noon"),
    ],
)
def test_an_address_is_cut_down_to_its_last_name(typed, shown):
    assert without_secrets(typed) == shown
