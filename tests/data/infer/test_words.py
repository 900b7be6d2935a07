"""The quick look at a column of words decides as parsing it does."""

import numpy as np
import pyarrow as pa
import pytest

from bagwood.data.infer import column_types
from bagwood.data.infer.summary import ColumnSummary
from bagwood.data.parse.cells import BadCell

KINDS = [
    ["red", "Red", " blue ", "été", "東京", "never married", "e5", "nan(1)"],
    ["A11", "A12", "level 3", "x²", "EUR 5", "T10:30"],
    ["inf", "Infinity", " INF", "\N{FULLWIDTH LATIN SMALL LETTER I}nf", "infant"],
    ["Jan 2024", "March 3, 2021", "Mon, 04 Jan 2021", "feb-2020", "may", "Jan Feb Mar"],
    ["1", "2.5", "-3", "$4", "5 kg", "²", "2024-01-05", "10:30"],
    ["", " ", "NA", "None", "-", "?", "#N/A", "NaN", "\0", None],
]


def outcome(summary, typed):
    try:
        found = column_types.infer_column("x", summary, column_types.SpellingRules(typed))
    except BadCell as cell:
        return cell.args
    return found.column, found.note


@pytest.mark.parametrize("typed", [False, True])
def test_random_columns(typed, monkeypatch):
    random, summaries = np.random.default_rng(0), []
    for _ in range(300):
        pool = [text for kind in random.choice(len(KINDS), 2) for text in KINDS[kind]]
        texts = random.choice(np.array(pool, object), random.integers(1, 4))
        cells = texts.repeat(random.choice([1, 30], len(texts)))
        summaries.append(ColumnSummary.of([pa.array(cells, pa.string())]))
    assert 50 < sum(column_types._are_words(each.texts) for each in summaries) < 250
    quick = [outcome(each, typed) for each in summaries]
    monkeypatch.setattr(column_types, "_are_words", lambda texts: False)
    assert quick == [outcome(each, typed) for each in summaries]
