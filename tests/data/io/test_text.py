"""Text files as people save them."""

import csv
import gzip
import unicodedata

import numpy as np
import pyarrow as pa
import pytest

from bagwood.data import limits
from bagwood.data.io.formats import delimited, streams
from bagwood.data.load import load_dataset
from bagwood.errors import BagwoodError
from tests.data.tables import assert_is_survey, streamed, survey


def text(frame=None, **options):
    return (survey() if frame is None else frame).to_csv(**{"index": False, **options})


def with_line(number, line):
    lines = text().splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]])


def with_totals():
    frame = survey()
    return text() + f"{frame['depth'].sum()},Total,,{frame['worms'].sum()},all\n"


FORMS = {
    "tabs": lambda: text(sep="\t"),
    "bars": lambda: text(sep="|"),
    "spaces": lambda: text(sep=" ", na_rep="NA"),
    "decimal commas": lambda: text(sep=";", decimal=",", date_format="%d.%m.%Y"),
    "quoted decimal commas": lambda: text(decimal=","),
    "thousands": lambda: text(float_format="{:,.2f}".format),
    "all quoted": lambda: text(quoting=csv.QUOTE_ALL),
    "padded": lambda: text(sep=";").replace(";", " ; "),
    "space before a quote": lambda: text(sep=";", quoting=csv.QUOTE_ALL).replace(";", ", "),
    "Windows line ends": lambda: text(lineterminator="\r\n"),
    "old Mac line ends": lambda: text(lineterminator="\r"),
    "title": lambda: "Soil survey, spring\n\n" + text(),
    "title with commas": lambda: "Soil, worms, crops, dates, depths\nUnit: cm\n" + text(),
    "long preamble": lambda: "".join(f"Remark {i}\n" for i in range(30)) + text(),
    "padded title": lambda: "Soil survey,,,,\n,,,,\nExported,2024-05-01,,,\n" + text(),
    "comments": lambda: "# Source: field book\n# Rows: 40\n" + text(),
    "group names": lambda: "Site,,Visit,,\n" + text(),
    "separator hint": lambda: "sep=;\n" + text(sep=";"),
    "blank rows": lambda: with_line(4, "\n  \n,,,,") + "\n\n,,,,\n",
    "separator at the ends": lambda: text().replace("\n", ",\n"),
    "separator at the rows' ends": lambda: text().replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator at the header's end": lambda: text().replace("\n", ",\n", 1),
    "pandas index": lambda: text(index=True),
    "shuffled index": lambda: text(survey().set_axis(range(90, 10, -2)), index=True),
    "R row names": lambda: text(index=True, index_label=False),
    "capitals": lambda: text(survey().rename(columns=str.upper)),
    "a level in capitals": lambda: text().replace("sand", "SAND", 1).replace("wheat", "Wheat.", 1),
    "loose accents": lambda: unicodedata.normalize("NFD", text()),
    "n/a": lambda: text(na_rep="n/a"),
    "month first": lambda: text(date_format="%m/%d/%y"),
    "day first": lambda: text(date_format="%d/%m/%y"),
    "month names": lambda: text(date_format="%b %d, %Y"),
    "totals": with_totals,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_files_result(saved, form):
    clean = load_dataset(saved(text(), "clean.csv"), target="crop")
    path = saved(FORMS[form]())
    assert_is_survey(load_dataset(path, target="crop"))
    if form != "totals":
        np.testing.assert_array_equal(streamed(path, clean.schema), clean.train.X)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(saved, encoding):
    assert_is_survey(load_dataset(saved(text(), encoding=encoding), target="crop"))


def test_another_encoding_can_be_named(saved):
    path = saved("x,class\n1,да\n2,нет\n", encoding="cp1251")
    assert load_dataset(path, encoding="cp1251").schema.classes == ("да", "нет")


def test_an_accent_after_the_sample_is_utf8(saved, monkeypatch):
    monkeypatch.setattr(streams, "SAMPLE_BYTES", 50)
    path = saved("x,class\n" + "1,a\n" * 50 + "2,é\n")
    assert load_dataset(path).schema.classes == ("a", "é")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "zst"])
def test_compression(tmp_path, suffix):
    path = tmp_path / f"survey.csv.{suffix}"
    if suffix == "zst":
        with pa.output_stream(path, "zstd") as sink:
            sink.write(text().encode())
    else:
        survey().to_csv(path, index=False)
    assert_is_survey(load_dataset(path, target="crop"))
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(BagwoodError, match="cannot be read"):
        load_dataset(path, target="crop")


@pytest.mark.parametrize("block", [1, 10**6])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1.5,clay", "line 30 has 2 fields"),
        ("1,5,clay,2024-01-01,3,wheat", "line 30 has 6 fields"),
        ('1.5,"clay,2024-01-01,3,wheat', "line 30 "),
        ("deep,clay,2024-01-01,3,wheat", "line 30, column 'depth': 'deep'.*--categorical"),
        ("-inf,clay,2024-01-01,3,wheat", "line 30, column 'depth': infinity"),
        ("1.5,clay,2024-02-30,3,wheat", "line 30, column 'taken': '2024-02-30' is not a date"),
    ],
)
def test_a_bad_line_is_named(saved, monkeypatch, block, line, message):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    with pytest.raises(BagwoodError, match=message):
        load_dataset(saved(with_line(30, line)), target="crop")


def test_cells_and_line_numbers_survive_the_ends_of_blocks(saved, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
    rows = "".join(f'{i % 7},"two\nlines {i % 2}"\n' for i in range(900))
    dataset = load_dataset(saved("x,class\n" + rows))
    assert (dataset.train.y == np.arange(900) % 2).all()
    with pytest.raises(BagwoodError, match="line 1802, column 'x'"):
        load_dataset(saved(f"x,class\n{rows}what,b\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "is empty"), ("a,b,class\n", "no data rows"), ("\0\1\2" * 99, "not text")],
)
def test_files_with_nothing_to_read(saved, content, message):
    with pytest.raises(BagwoodError, match=message):
        load_dataset(saved(content), target="class")


def test_repeated_and_empty_names(saved):
    dataset = load_dataset(saved("a,a,,a.1,class\n1,2,3,4,x\n5,6,7,8,y\n"))
    assert dataset.schema.names == ["a", "a.2", "V3", "a.1"]
    assert dataset.train.X.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("first", "row", "target", "names"),
    [
        (None, "{0}  {1}.5\t7 ", "V1", ["V2", "V3"]),
        (None, "{0} {1},5 7", "V1", ["V2", "V3"]),
        (None, "{0};{1},5;7,25", "V1", ["V2", "V3"]),
        (None, "{1}.5,7,kind{0}", "V3", ["V1", "V2"]),
        ("# y a b", "{0} {1}.5 7", "y", ["a", "b"]),
        ("y a b", "{0} {1},5 7", "y", ["a", "b"]),
        ("400,410,kind", "{1}.5,7,kind{0}", "kind", ["400", "410"]),
        ("2019,2020,", "{1}.5,{0},", "2020", ["2019"]),
        ("2001,2002,2003,2004", "{1}.5,,7,{0}", "2004", ["2001", "2003"]),
        ("1701,1702,1703", "{1}.5,7,{0}", "1703", ["1701", "1702"]),
        ("2020,2010,1995", "{1}.5,7,{0}", "1995", ["2020", "2010"]),
        ("1/22/20,1/23/20", "{1}.5,{0}", "1/23/20", ["1/22/20"]),
        ("0,1,2", "{0},{1}.5,7", "0", ["1", "2"]),
    ],
)
def test_the_header_is_told_from_data(saved, first, row, target, names):
    rows = [row.format(i % 2, i * 3) for i in range(12)]
    dataset = load_dataset(saved("\n".join(filter(None, [first, *rows]))), target=target)
    assert (dataset.schema.names, dataset.schema.named) == (names, first is not None)
    assert dataset.train.X[:, 0].tolist() == [i * 3 + 0.5 for i in range(12)]


def test_a_header_of_words_over_words(saved):
    rows = "red,big,yes\nblue,small,no\n" * 4
    assert load_dataset(saved("hue,size,class\n" + rows)).train.X.shape == (8, 2)
    assert load_dataset(saved(rows), target="V3").train.X.shape == (8, 2)
    assert load_dataset(saved(rows), target="yes", header=True).schema.names == ["red", "big"]


@pytest.mark.parametrize("first", ["1,2,3,4,5", "2010,1,1990,3,2", "1995,2010,1,2,2"])
def test_a_row_like_those_below_it_is_data(saved, first):
    rows = [first, "2001,2,2003,4,5", "1,2004,3,1,1", "2,1,1,2,2"] * 3
    assert len(load_dataset(saved("\n".join(rows)), target="V5").train.y) == 12


@pytest.mark.parametrize(
    "above",
    [
        "River gauge readings, north bank\nUnit: metres\nGap code: -1\n",
        "River gauge readings, north bank\n",
        "River gauge readings, north bank, 1990 to 1999\n",
        "Station,North bank\nLatitude,52.1\n\n",
        "Station,North bank\nUnit,metres\n,\n",
    ],
)
@pytest.mark.parametrize("header", [None, True])
def test_notes_as_wide_as_the_table_are_skipped(saved, above, header):
    rows = "".join(f"{1990 + 3 * i},{i}.5\n" for i in range(10))
    dataset = load_dataset(saved(f"{above}Year,Level\n{rows}"), target="Level", header=header)
    assert dataset.schema.names == ["Year"]
    assert dataset.train.y.tolist() == [i + 0.5 for i in range(10)]


def test_the_targets_name_settles_which_row_is_the_header(saved):
    rows = "".join(f"plot {i % 3},{i}.5\n" for i in range(30))
    dataset = load_dataset(saved(f"Details,Values\nsite,level\n{rows}"), target="LEVEL")
    assert dataset.schema.names == ["site"] and len(dataset.train.y) == 30
    with pytest.raises(BagwoodError, match="line 3, column 'level': 'dry'"):
        load_dataset(saved(f"site,level\nford,\nweir,dry\n{rows}"), target="level")


def test_a_title_with_a_comma_above_words(saved):
    path = saved("Paints, by hue\n\nhue,class\n" + "red,yes\nblue,no\n" * 4)
    assert load_dataset(path).schema.names == ["hue"]


def test_a_bad_row_after_an_empty_line_is_no_header(saved):
    rows = [f"{i}.5,{'ab'[i % 2]}" for i in range(30)]
    for at in (0, 3):
        path = saved("\n\n".join(["x,class", *rows[:at], "deep,a", *rows[at:]]))
        with pytest.raises(BagwoodError, match="column 'x': 'deep'"):
            load_dataset(path)


def test_a_level_called_total_is_no_row_of_totals(saved):
    path = saved("seen,class\n0,total\n1,partial\n0,partial\n1,total\n")
    assert len(load_dataset(path).train.y) == 4


@pytest.mark.parametrize("name", ["line.csv", "line.csv.gz", "line.arff", "line.svm"])
@pytest.mark.parametrize("before", [0, 500])
def test_an_endless_line_is_refused(tmp_path, monkeypatch, name, before):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1 << 20)
    content = b"1 1:2\n" * before + b"1 " * (1 << 20)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    with pytest.raises(BagwoodError, match="line of over 1 MB"):
        load_dataset(tmp_path / name)


@pytest.mark.parametrize("cell", ["1,", "1 "])
def test_too_wide_a_line_is_refused_unparsed(saved, monkeypatch, cell):
    monkeypatch.delattr(delimited, "find_separator")
    with pytest.raises(BagwoodError, match="the limit is 1,000,000"):
        load_dataset(saved(cell * 1_200_000))


@pytest.mark.parametrize(
    ("separator", "row", "names"),
    [(";", "{0},5;{0},25;{1}", ["x", "z"]), (",", "{0}.5,p;q,{1}", ["x", "z"])],
)
def test_the_separator_is_told_from_another_mark_on_every_row(saved, separator, row, names):
    header = separator.join([*names, "class"])
    rows = [row.format(number * 3, "ab"[number % 2]) for number in range(12)]
    dataset = load_dataset(saved("\n".join(["Exported", "", header, *rows])))
    assert dataset.schema.names == names and dataset.schema.classes == ("a", "b")
    assert dataset.train.X[:, 0].tolist() == [number * 3 + 0.5 for number in range(12)]
