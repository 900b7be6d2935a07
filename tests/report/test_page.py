import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from bagwood import RandomForestClassifier
from bagwood.cli import main
from bagwood.data.dataset import Examples
from bagwood.report import plot_disputed, plot_surface, write_report
from bagwood.report.drawing.canvas import Picture
from bagwood.report.drawing.projection import project
from bagwood.store.audit import audit
from bagwood.store.picture_data import read_picture_data
from bagwood.store.stored import open_run
from tests.report.support import (
    LABELS,
    NAMES,
    TEXTS_THAT_COLLIDE,
    hostile,
    reported,
    strokes,
    words,
)
from tests.support import chunked, dataset_of, files_of, toy, train


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "run.zarr"
    reported(hostile(), 12, out)
    return out


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run_it(*arguments):
        with pytest.raises(SystemExit) as leaving:
            main([*map(str, arguments)])
        return leaving.value.code or 0, "".join(capsys.readouterr())

    return run_it


def test_in_a_browser_labels_are_text_and_nothing_collides_or_loads(run, tab):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(address := (run / "report/index.html").as_uri())
    assert {url for url in requests if not url.startswith("data:")} == {address}
    assert tab.locator("svg").count() == 16 and not tab.locator("script, b, i, u").count()
    assert tab.title() == "A random forest of 12 trees on <u>x</u>.csv"
    assert {*NAMES[:3], NAMES[4], *LABELS[:3]} <= {*tab.locator("svg text").all_text_contents()}
    assert tab.evaluate(TEXTS_THAT_COLLIDE) == []
    score = train(hostile(), 12).scores["test"].score
    assert f"{score:.2%}" in tab.locator("tr", has_text="Accuracy").first.inner_text()


def test_the_store_alone_gives_the_same_page_and_is_left_as_it_was(run, tmp_path, command):
    before, out = files_of(run), tmp_path / "new" / "page.html"
    assert command("report", run, "--out", out) == (0, f"{out}\n")
    assert out.read_bytes() == before["report/index.html"] and files_of(run) == before
    assert command("report", run, "--out", out, "--trees", 1)[0] == 0
    assert "the first of 12" in out.read_text() and files_of(out.parent).keys() == {"page.html"}


def test_nothing_but_a_report_is_overwritten(run, tmp_path, command):
    (own := tmp_path / "index.html").write_text("<!doctype html><p>Mine")
    for out in (own, tmp_path, run / "zarr.json"):
        code, said = command("report", run, "--out", out)
        assert code == 1 and "is not a Bagwood report" in said
    assert own.read_text().endswith("Mine")
    assert "Cannot write" in command("report", run, "--out", own / "page.html")[1]


def test_show_prints_a_tree_without_terminal_codes(run, command):
    code, said = command("show", run, "--tree", 2, "--depth", 30)
    assert code == 0 and "two\\nlines\\x1b[31m" in said and "\x1b" not in said
    assert len(command("show", run, "--depth", 1)[1].splitlines()) == 5
    assert command("show", run, "--tree", 12) == (
        1,
        "bagwood: The trees are numbered 0 to 11, not 12.\n",
    )


@pytest.mark.filterwarnings("error")
def test_a_run_with_no_picture_data_gets_a_report_and_still_opens(tmp_path):
    train(toy(0), 4, out := tmp_path / "run.zarr")
    assert write_report(out) == f"{out}/report/index.html"
    page = (out / "report/index.html").read_text()
    assert "Predictions and true values" in page and "Decision surface" not in page
    assert "votes" in xr.open_zarr(out, consolidated=False) and not audit(open_run(out)).damage


def test_a_saved_model_has_a_report_of_what_it_knows(tmp_path):
    rows = toy().train
    model = RandomForestClassifier(25, oob_score=True, random_state=0).fit(rows.X, rows.y)
    model.save(out := tmp_path / "saved.zarr")
    page = Path(write_report(out)).read_text()
    assert f"Accuracy<strong>{model.oob_score_:.2%}" in page and "The columns" in page
    assert "No held-out rows" not in page and "ROC curve" not in page


@pytest.mark.slow
def test_every_run_of_the_first_release_has_a_report(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "store/release-0.1.zip", tmp_path)
    runs = [model.parents[1] for model in tmp_path.rglob("model/zarr.json")]
    pages = [Path(write_report(run)).read_text() for run in runs]
    assert pages and all("The run</h2>" in page and "bagwood train" not in page for page in pages)
    assert any("ROC curve" in page for page in pages)
    assert not any("Points:" in page or "true: " in page for page in pages)


def test_no_row_of_a_table_is_kept(tmp_path):
    dataset = toy(0)
    reported(dataset, 3, out := tmp_path / "run.zarr", oob=False)
    stored = open_run(out)
    kept = [stored.read_whole(path).ravel() for path in stored.checksums if "report/" in path]
    assert "report/effects_bins" in stored.checksums and "report/profiles_usual" in stored.checksums
    raw = np.append(dataset.train.X, dataset.train.y)
    assert not np.isclose(np.concatenate(kept)[:, None], raw, rtol=1e-7, atol=0).any()
    picture_data = read_picture_data(stored)
    exact = project(picture_data.plane, dataset.train.X)
    nearest = np.abs(picture_data.points.position[:, None] - exact).max(axis=2).min(axis=1)
    assert nearest.min() > 0 and nearest.max() < 0.03


@pytest.mark.parametrize("kind", ["regression", "images"])
def test_the_page_shows_no_row_though_single_pictures_do(kind, tmp_path, monkeypatch):
    figures, savefig = [], Picture.savefig

    def noted(figure, *arguments, **options):
        figures.append(figure)
        savefig(figure, *arguments, **options)

    monkeypatch.setattr(Picture, "savefig", noted)
    dataset = toy(0) if kind == "regression" else strokes()
    page = reported(dataset, 6, out := tmp_path / "run.zarr").read_text()
    assert "Decision surface" in page and "most disputed" in page
    assert not any(each in page for each in ("Points:", "true: ", "✓", "True value"))
    assert "Points:" in " ".join(words(plot_surface(out)))

    def rows_in(figure):
        if kind == "images":
            return sum(image.get_size() == (4, 6) for image in figure.findobj(AxesImage))
        drawn = [line.get_xydata().ravel() for line in figure.findobj(Line2D)]
        return np.isin(np.concatenate([[], *drawn]), [*dataset.train.y, *dataset.test.y]).sum()

    assert rows_in(plot_disputed(out)) == 8
    # The only image of that shape is the map of the importances.
    assert sum(map(rows_in, figures)) == (kind == "images")


def test_points_that_would_be_the_rows_themselves_are_not_kept(tmp_path):
    rows = toy().train
    page = reported(dataset_of(rows.X[:, :2], rows.y), 3, out := tmp_path / "run.zarr")
    assert (
        read_picture_data(open_run(out)).points is None and "Decision surface" in page.read_text()
    )


def test_only_the_images_shown_are_kept_and_never_shown_for_other_rows(tmp_path):
    dataset = strokes()
    reported(dataset, 2, out := tmp_path / "run.zarr")
    kept = read_picture_data(open_run(out)).disputed
    assert len(kept.key) == 8 and (kept.pixels == dataset.test.X[kept.key]).all()
    assert len(plot_disputed(out).axes[0].images) == 8
    train(dataset, 30, out)
    assert not any(axes.images for axes in plot_disputed(out).axes)


def test_damaged_picture_data_is_noticed_and_mended(tmp_path, command):
    reported(toy(), 1, out := tmp_path / "run.zarr", "cart", xval=2)
    (out / "report/plane_axes/c/0/0").unlink()
    code, said = command("report", out)
    assert code == 1 and "damaged" in said
    assert "Cross-validated" in reported(toy(), 1, out, "cart", xval=2).read_text()
    assert not audit(open_run(out)).damage


def awkward_tables():
    X, two, plain = toy().train.X[:30], np.arange(30) % 2, toy()
    return {
        "one row": dataset_of(X[:1], X[:1, 0]),
        "one class": dataset_of(X, two * 0),
        "constant columns": dataset_of(X * 0, two),
        "constant target": dataset_of(X, X[:, 0] * 0),
        "large offset": dataset_of(X * 1e300, 1e12 + X[:, 0] / 100),
        "gaps": dataset_of(np.where((X > 0.5) | (np.arange(6) == 1), np.nan, X), two),
        "no test answers": replace(plain, test=Examples(plain.test.X, None)),
        "only new classes": replace(plain, test=Examples(plain.test.X, np.full(60, 3, np.int32))),
        "groups": dataset_of(X, two, weights=X[:, 0] ** 2, groups=np.arange(30, dtype="i4") // 3),
        "chunks": replace(
            plain, train=Examples(chunked(plain.train.X, [0, 90, 200]), plain.train.y)
        ),
        "strips": replace(dataset_of(X, two), image_shape=(1, 6)),
        "images": strokes(),
    }


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("name", awkward_tables())
def test_any_run_gets_a_tidy_report(name, tmp_path, tab):
    dataset = awkward_tables()[name]
    lone = ["cart", "obstree"] if dataset.schema.n_classes else ["bagging"]
    for method, trees in [("forest", 3), *((method, 1) for method in lone)]:
        tab.goto(reported(dataset, trees, tmp_path / method, method).as_uri())
        assert tab.locator("svg").count() >= 2 and tab.evaluate(TEXTS_THAT_COLLIDE) == []
        assert "nan" not in tab.locator("body").text_content().lower().replace("%", " ").split()


def test_a_report_needs_no_table_library_and_no_pyplot(run, tmp_path):
    script = (
        "import sys, bagwood.report as report; assert 'matplotlib' not in sys.modules;"
        "report.write_report(*sys.argv[1:]);"
        "print(*{'pandas', 'sklearn', 'scipy.stats', 'matplotlib.pyplot'} & {*sys.modules})"
    )
    arguments = [sys.executable, "-c", script, run, tmp_path / "page.html"]
    assert subprocess.check_output(arguments, text=True).strip() == ""
