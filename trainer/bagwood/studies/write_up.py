"""The figures as tables, for the page and for the terminal."""

from bagwood.learners.text.words import aligned
from bagwood.report.html.markup import render
from bagwood.report.table import ReportTable
from bagwood.studies import gallery, published
from bagwood.studies.figures import Facts
from bagwood.studies.schedule import StudyResults


def _range(row: Facts, form: str) -> str:
    if row["low"] == row["high"] and len(row["values"]) > 1:
        return "all the same"
    return f"{row['low']:{form}} to {row['high']:{form}}" if len(row["values"]) > 1 else ""


def figure_table(facts: Facts, study: str | None = None) -> ReportTable:
    rows = [
        [
            row["label"],
            f"{row['published']:{row['form']}}",
            f"{row['median']:{row['form']}}",
            _range(row, row["form"]),
        ]
        for row in facts["figures"].values()
        if study in (None, row["study"])
    ]
    header = ["Figure", "In R" if study == "myocarde" else "Published", "Ours", "Range over seeds"]
    columns = 4 if any(row[-1] for row in rows) else 3
    return ReportTable("", header[:columns], [row[:columns] for row in rows])


def rule_table(facts: Facts) -> ReportTable:
    def counts(by_digit: dict[int, int]) -> str:
        return ", ".join(f"{rows} of “{digit}”" for digit, rows in by_digit.items())

    rows = [
        [
            row["rule"],
            *(" ".join(map(str, row[side])) for side in ("present", "absent")),
            *(counts(row[whose]) for whose in ("published", "ours")),
        ]
        for row in facts["rules"]
    ]
    caption = "The study's own rules, and the training digits that they match. Pixels count from 1."
    return ReportTable(
        caption, ["Rule", "Present", "Absent", "Published", "Ours"], rows, range(3, 5)
    )


def error_table(facts: Facts) -> ReportTable:
    rows = [
        [
            row["machine"],
            row["source"],
            f"{row['median']:.{1 if row['source'] == 'quoted' else 2}%}",
            _range(row, ".2%"),
            row["note"],
        ]
        for row in facts["error_table"]
    ]
    header = ["Machine", "Source", "Test error", "Range over seeds", "Note"]
    return ReportTable("", header, rows, range(2, 4))


def page(facts: Facts, results: StudyResults) -> bytes:
    return render(
        "studies/page.html",
        title="Three studies of trees, reproduced",
        seeds=facts["seeds"],
        unavailable=facts["unavailable"].values(),
        credits=published.CREDITS,
        figures={study: figure_table(facts, study) for study in published.CREDITS},
        rules=rule_table(facts),
        errors=error_table(facts),
        error_picture=gallery.plot_error_table(facts["error_table"]),
        sections={
            "ensembles": gallery.ensembles(results),
            "obstree": gallery.obstree(results),
            "myocarde": gallery.myocarde(results),
        },
    )


def _cells(table: ReportTable) -> list[list[str]]:
    rows = [[cell if isinstance(cell, str) else cell.text for cell in row] for row in table.rows]
    return [table.header, *rows]


def text(facts: Facts) -> str:
    figures, errors = figure_table(facts), error_table(facts)
    lines = ["", *aligned(_cells(figures), left=[0]), ""]
    if facts["rules"]:
        agree = sum(row["ours"] == row["published"] for row in facts["rules"])
        lines += [f"{agree} of {len(facts['rules'])} published rules match their counts.", ""]
        lines += [*aligned([row[:4] for row in _cells(errors)], left=[0, 1]), ""]
        lines += [f"{row[0]}: {row[4]}" for row in errors.rows if row[4]]
        lines.append("")
    lines += [f"Left out: all that needs {name}; see above." for name in facts["unavailable"]]
    return "\n".join([*lines, f"Page: {facts['page']}"])
