"""How well the model predicts."""

from bagwood.report.drawing.text import quoted
from bagwood.report.inputs import SIDES, ReportInputs
from bagwood.report.sections.base import Block, Folded, Headline, Section
from bagwood.report.table import Measure, Noted, ReportTable
from bagwood.report.tasks import view_of
from bagwood.report.tasks.class_scores import VALIDATED, cross_validated_errors

_MOST_ROWS_UNFOLDED = 12
_MEANINGS = {
    "test": "which the model never learnt from",
    "oob": "each predicted by only the trees that did not learn from it",
    "given": "which were passed to the report",
    VALIDATED: "each predicted by a tree that was grown without it",
}


def section(inputs: ReportInputs) -> Section:
    view = view_of(inputs.task)
    by_side, details = view.measures(inputs), view.detail_table(inputs)
    blocks: list[Block] = []
    beside = [details] if details and len(details.rows) <= _MOST_ROWS_UNFOLDED else []
    if by_side:
        blocks.append([_table(inputs, by_side), *view.score_pictures(inputs), *beside])
    if details and not beside:
        blocks.append(Folded("The scores of each class", [[details]]))
    headline = None
    if side := next((side for side in by_side if side in _MEANINGS), None):
        note = f"On {_count(inputs, side):,} {SIDES.get(side, side)} rows, {_MEANINGS[side]}."
        headline = Headline([measure for measure in by_side[side] if measure.leads], note)
    findings = view.findings(inputs) if inputs.scored_sides else []
    return Section("How well it predicts", blocks, findings, _cautions(inputs), headline)


def _count(inputs: ReportInputs, side: str) -> int:
    return inputs.scores[side].n_scored if side in inputs.scores else inputs.model.manifest.n_rows


def _table(inputs: ReportInputs, by_side: dict[str, list[Measure]]) -> ReportTable:
    """A row for each measure, and a column for each side."""
    sides = [{measure.name: measure for measure in measures} for measures in by_side.values()]
    rows: list[list[str | Noted]] = []
    for name in dict.fromkeys(name for side in sides for name in side):
        found = [side.get(name) for side in sides]
        cells = [Noted(each.value, each.interval) if each else "" for each in found]
        meaning = next(each.meaning for each in found if each)
        rows.append([Noted(name, meaning), *cells, found[0].baseline if found[0] else ""])
    rows.append(["Rows", *(f"{_count(inputs, side):,}" for side in by_side), ""])
    header = ["Measure", *(SIDES.get(side, side).capitalize() for side in by_side)]
    counts = [inputs.groups(side) for side in by_side]
    if grouped := any(groups is not None for groups in counts):
        rows.append(["Groups", *("" if g is None else f"{len(set(g)):,}" for g in counts), ""])
    caption = (
        f"Under a score is its 95% interval{' over whole groups' * grouped}, which leaves out the "
        "chance in training. “Without a model” is the best score of giving every row the same "
        "answer."
    )
    if not any(row[-1] for row in rows):
        return ReportTable(caption.partition(" “")[0], header, [row[:-1] for row in rows])
    return ReportTable(caption, [*header, "Without a model"], rows)


def _cautions(inputs: ReportInputs) -> list[str]:
    manifest, lines = inputs.model.manifest, []
    validated = cross_validated_errors(inputs.model) is not None
    if validated and getattr(manifest.settings.learner, "prune", None):
        lines.append("Cross-validation also chose this tree's size, so its score is a little high.")
    if validated and "groups" in manifest.fingerprints:
        lines.append("Cross-validation parts the rows of a group, so its score flatters the tree.")
    if "oob" in inputs.scored_sides and (classes := inputs.schema.classes):
        oob = inputs.scores["oob"]
        lacking = sorted({*range(len(classes))} - {*oob.truth[oob.scored].tolist()})
        if names := ", ".join(quoted(classes[label]) for label in lacking[:5]):
            more = f" and {len(lacking) - 5:,} more" * (len(lacking) > 5)
            lines.append(f"No row was out of bag for {names}{more}, which cannot be scored.")
    if not (inputs.curve_sides or validated):
        lines.append(
            "No held-out rows were scored, and accuracy on training rows flatters a model. Train "
            "with test rows, or with several trees for an out-of-bag score."
        )
    elif (
        "groups" in manifest.fingerprints
        and inputs.groups("oob") is None
        and "given" not in inputs.scores
    ):
        lines.append("Rows of one group are not independent, so these intervals are too narrow.")
    if inputs.curve_sides and not inputs.scored_sides:
        lines.append(
            "This model keeps its overall score, but not each row's target and answer, so the "
            "scores and pictures that need those are left out."
        )
    if "given" in inputs.scores and len(inputs.scores["given"].rows) == manifest.n_rows:
        lines.append("If the given rows are the training rows, these scores flatter the model.")
    if inputs.curve_sides and "weights" in manifest.fingerprints:
        lines.append("The trees learnt from weighted rows; in these scores each row counts once.")
    if "oob" in inputs.scored_sides and not inputs.task.adds_scores:
        voters = inputs.scores["oob"].tally.voters.mean()
        if voters < 10:
            lines.append(
                f"An out-of-bag row hears from only {voters:.1f} trees on average, so that score "
                "understates the whole ensemble's."
            )
    return lines
