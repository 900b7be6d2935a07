"""What the commands that grow trees share: their options, and the reading of their data."""

from typing import TYPE_CHECKING, Any

from click import option

from bagwood.cli import options
from bagwood.cli.options import Decorator, OptionGroup, choice, say
from bagwood.parameters import declared
from bagwood.tasks import TASKS

if TYPE_CHECKING:
    from bagwood.data.dataset import Dataset

_DEFAULT_NOTES = {
    "voting": "[default: majority, or soft if trees stop early]",
    "criterion": "[default: gini in a forest, entropy in bagging]",
    "max_features": "[default: sqrt in a forest, or a third in regression]",
    "min_samples_split": "[default: 2 in a forest, 3 in bagging]",
    "xval": "OBSTree takes it too. [default: 10 in CART, 5 in OBSTree, or 0 if bagged]",
}

TARGET = option(
    "--target",
    multiple=True,
    metavar="COLUMN",
    help="The column to predict. Repeat it for several.",
)
READING = OptionGroup(
    "reading",
    option("--task", type=choice(*TASKS), help="Judged from the target unless it is given."),
    option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out."),
    option("--keep", multiple=True, metavar="COLUMN", help="Use a column that would be left out."),
    option("--categorical", multiple=True, metavar="COLUMN", help="Read a column as categories."),
    option("--weight", metavar="COLUMN", help="The column of each row's weight."),
    option("--group", metavar="COLUMN", help="Rows that agree in it are sampled together."),
    *options.FILE_OPTIONS,
    option("--fallback", metavar="NAME", help="A data set to use if the named one cannot be had."),
    title="Reading the data",
)
SCENES = OptionGroup(
    "reading",
    option("--labels", metavar="FILE", help="Polygons, points or a raster that label the scene."),
    option("--layer", metavar="NAME", help="The layer of --labels to read."),
    option(
        "--blocks",
        metavar="SIZE",
        help="Score by spatial blocks, such as 2km, 500m or 64px. [default: by polygon]",
    ),
    option("--unlabelled", metavar="N|none", help="The value of a raster's unlabelled pixels."),
    title="Scenes",
)


def declared_options(settings: type, *skipped: str) -> list[Decorator]:
    """An option for each of a class's parameters, with a note of its default."""
    made = []
    for name, each in declared(settings).items():
        bagged = f", or {each.bagged} if bagged" * (each.bagged is not None)
        note = f"[default: {each.default}{bagged}]" * (each.default is not None)
        if name not in skipped:
            made.append(options.option_for(name, each, _DEFAULT_NOTES.get(name, note)))
    return made


def load(data: tuple[str, ...], reading: dict[str, Any]) -> "Dataset":
    """Reads the training data, and prints what was understood of it."""
    from bagwood.data.load import load_dataset
    from bagwood.data.named import DatasetUnavailable

    fallback = reading.pop("fallback", None)
    try:
        dataset = load_dataset(data, **reading)
    except DatasetUnavailable as error:
        if fallback is None:
            raise
        say(f"{error}\nTraining on {fallback} instead.")
        dataset = load_dataset(fallback, **reading)
    for note in dataset.notes:
        say(note)
    return dataset
