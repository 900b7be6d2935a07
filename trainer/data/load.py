"""From what the user typed to a data set."""

from trainer.data.dataset import Dataset
from trainer.data.named import NAMED
from trainer.errors import BagwoodError


def load_dataset(data: str, **options: object) -> Dataset:
    if data not in NAMED:
        raise BagwoodError(f"{data} is not one of {', '.join(NAMED)}.")
    return NAMED[data]()
