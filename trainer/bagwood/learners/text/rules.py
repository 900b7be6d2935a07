"""An OBSTree's rules in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from bagwood.learners.obstree.rules import Feature, Rule, rules
from bagwood.learners.text.words import ValueFormatter, Words, printable
from bagwood.trees import Tree


def rule_conditions(
    rule: Rule,
    names: Sequence[str],
    levels: Sequence[Sequence[str]],
    format_value: ValueFormatter | None = None,
) -> list[str]:
    """All of these must hold. They come column by column, and the last rule has none."""
    words = Words(names, levels, format_value)
    columns = defaultdict[int, tuple[list[Feature], list[Feature]]](lambda: ([], []))
    for side, features in enumerate((rule.present, rule.absent)):
        for feature in features:
            columns[feature.column][side].append(feature)
    return [text for column in sorted(columns) for text in _column(words, column, *columns[column])]


def _column(
    words: Words, column: int, present: list[Feature], absent: list[Feature]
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


def rules_text(
    tree: Tree,
    names: Sequence[str],
    levels: Sequence[Sequence[str]],
    labels: Sequence[Any],
    format_value: ValueFormatter | None = None,
    max_rules: int | None = None,
) -> str:
    *branches, rest = rules(tree, len(labels))
    lines = ["A row takes the first rule that it meets."]
    for number, rule in enumerate(branches[:max_rules], 1):
        tests = " and ".join(rule_conditions(rule, names, levels, format_value))
        lines += [
            f"{number}) if {tests}",
            f"{' ' * len(str(number))}  then {_answer(rule, labels)}",
        ]
    if hidden := branches[max_rules:] if max_rules is not None else []:
        rows = sum(rule.rows for rule in hidden)
        lines.append(f"... {_count(len(hidden), 'more rule')} for {_count(rows, 'row')}")
    return "\n".join([*lines, f"otherwise {_answer(rest, labels)}"])


def _answer(rule: Rule, labels: Sequence[Any]) -> str:
    share = rule.class_weights[rule.label] / (rule.class_weights.sum() or 1)
    return f"{printable(labels[rule.label])} ({_count(rule.rows, 'row')}, probability {share:.3f})"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
