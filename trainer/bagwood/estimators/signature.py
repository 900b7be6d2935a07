"""Builds each estimator's constructor, and its list of parameters, from their declarations."""

import inspect
import textwrap
from dataclasses import Field, dataclass, field, replace
from typing import Any, TypeVar

from bagwood.ensemble.methods import METHODS
from bagwood.parameters import NONE, Parameter, declared, named

Estimator = TypeVar("Estimator", bound=type)


def with_parameters(cls: Estimator) -> Estimator:
    """Gives an estimator its learner's parameters, then its `_shared` ones, then its own."""
    estimator: Any = cls
    method, task = METHODS[estimator._method], estimator._task
    defaults = method.defaults.get(task, {}) | {"oob_score": False, "voting": None}
    defaults["bootstrap"] = method.bootstrap
    found = {}
    for each in [*declared(method.learner).values(), *estimator._shared]:
        # None stands for the default that depends on how the estimator is used.
        default = defaults.get(each.name, each.default if each.bagged is None else None)
        optional = default is None or method.trees == 1  # A single tree takes None for a default.
        allowed = each.allowed + (NONE,) * (optional and NONE not in each.allowed)
        if task == "classification" or not each.needs_classes:
            found[each.name] = replace(each, default=default, allowed=allowed, help=_help(each))
    for base in cls.__mro__:
        found |= {name: named(f, name) for name, f in vars(base).items() if isinstance(f, Field)}
    names = sorted(found, key=lambda name: name != "n_estimators")
    cls.__annotations__ = dict.fromkeys(names, Any)
    for name in names:
        options: dict[str, Any] = {"kw_only": name != "n_estimators"}
        setattr(cls, name, field(default=found[name].default, **options))
    made: Any = dataclass(cls, eq=False, repr=False)
    made.__init__.__annotations__.clear()
    made._declared = {name: found[name] for name in names}
    listed = "".join(map(_documented, made._declared.values()))
    before, heading, after = inspect.cleandoc(cls.__doc__ or "").partition("Attributes\n---")
    made.__doc__ = f"{before}Parameters\n----------\n{listed}\n{heading}{after}"
    return cls


def _help(each: Parameter) -> str:
    if each.name == "voting":
        return f"{each.help} None is soft, but a run that is continued keeps its own."
    if each.bagged is None:
        return each.help
    return f"{each.help} None is {each.default}, or {each.bagged} if the tree is bagged."


def _documented(each: Parameter) -> str:
    text = textwrap.fill(each.help, 88, initial_indent="    ", subsequent_indent="    ")
    default = f"{each.default:.3g}" if isinstance(each.default, float) else repr(each.default)
    return f"{each.name} : {each.words}, default={default}\n{text}\n"


def chosen_for(settings: type, estimator: Any) -> dict[str, Any]:
    """The estimator's values for the fields of a class of settings."""
    mine = {name: p.name for name, p in declared(settings).items() if p.name in estimator._declared}
    return {name: getattr(estimator, alias) for name, alias in mine.items()}
