"""An OBSTree's rules in words."""

from collections import defaultdict
from collections.abc import Iterator

from bagwood.learners.obstree.rules import Feature, Rule, rules
from bagwood.learners.text.words import Vocabulary, counted, printable
from bagwood.trees import Tree


def rule_conditions(rule: Rule, words: Vocabulary) -> list[str]:
    """List the conditions that a row must all meet, column by column. The last rule has none."""
    columns = defaultdict[int, tuple[list[Feature], list[Feature]]](lambda: ([], []))
    for side, features in enumerate((rule.present, rule.absent)):
        for feature in features:
            columns[feature.column][side].append(feature)
    return [text for column in sorted(columns) for text in _column(words, column, *columns[column])]


def _column(
    words: Vocabulary, column: int, present: list[Feature], absent: list[Feature]
) -> Iterator[str]:
    for feature in present:
        if feature.kind == "above":
            yield words.comparison(column, feature.value, above=True)
        elif feature.kind == "level":
            yield words.membership(column, [int(feature.value)], inside=True)
        else:
            yield words.gap(column, missing=True)
    known = any(feature.kind == "missing" for feature in absent)
    if known:
        yield words.gap(column, missing=False)
    texts = [words.comparison(column, f.value, above=False) for f in absent if f.kind == "above"]
    if others := [int(feature.value) for feature in absent if feature.kind == "level"]:
        texts.append(words.membership(column, others, inside=False))
    lets_gaps_in = not (present or known) and absent[0].gaps
    yield from (f"({text} or missing)" if lets_gaps_in else text for text in texts)


def rules_text(tree: Tree, words: Vocabulary, max_rules: int | None = None) -> str:
    *branches, rest = rules(tree, len(words.classes))
    lines = ["A row takes the first rule that it meets."]
    for number, rule in enumerate(branches[:max_rules], 1):
        lines.append(f"{number}) if {' and '.join(rule_conditions(rule, words))}")
        lines.append(f"{' ' * len(str(number))}  then {_answer(rule, words)}")
    if hidden := branches[max_rules:] if max_rules is not None else []:
        rows = sum(rule.rows for rule in hidden)
        lines.append(f"... {counted(len(hidden), 'more rule')} for {counted(rows, 'row')}")
    return "\n".join([*lines, f"otherwise {_answer(rest, words)}"])


def purity(rule: Rule) -> float:
    """The share of the rule's training weight that belongs to its class."""
    return float(rule.class_weights[rule.label] / (rule.class_weights.sum() or 1))


def _answer(rule: Rule, words: Vocabulary) -> str:
    label = printable(words.classes[rule.label])
    return f"{label} ({counted(rule.rows, 'row')}, probability {purity(rule):.3f})"
