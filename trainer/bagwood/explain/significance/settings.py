"""How p-values are found. This imports no NumPy, so that the command's help is quick."""

from dataclasses import dataclass

from bagwood.parameters import CheckedParameters, one_of, parameter, whole

LEAST_JANITZA_COLUMNS = 100


@dataclass(frozen=True)
class Significance(CheckedParameters):
    method: str = parameter(
        "auto",
        f"janitza grows one forest, and needs {LEAST_JANITZA_COLUMNS} columns or more. altmann "
        "grows one for each shuffle of the target. auto takes janitza where it can.",
        one_of("auto", "janitza", "altmann"),
    )
    n_permutations: int = parameter(
        100, "How often Altmann's method shuffles the target.", whole(5), option="permutations"
    )
    n_estimators: int | None = parameter(
        None,
        "The trees in each forest. Unless given, wider tables get more.",
        whole(),
        option="trees",
    )
