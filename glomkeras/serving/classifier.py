"""A stored classifier of patches."""

from pathlib import Path

from glomkeras.errors import ModelError
from glomkeras.files import PathLike
from glomkeras.serving.model import Model, find_model

COLUMNS = ("image", "label")  # of `classify`'s table, before one for each class
_BATCH_PIXELS = 150_000


class Classifier(Model):
    """`predict` gives float32 `[batch, classes]`.

    Attributes:
        classes: their names, in that order.
        size: the side in pixels that it resizes each picture to.
        batch: how many pictures of that size are best given at once.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.classes: list[str] = self.metadata["classes"]
        self.size: int = self.metadata["size"]
        self.batch = max(_BATCH_PIXELS // self.size**2, 2)


def load_classifier(classifier: PathLike | Model) -> Classifier:
    """A `train_classifier` run, or its export."""
    if isinstance(classifier, Classifier):
        return classifier
    found = classifier if isinstance(classifier, Model) else find_model(classifier)
    if found.kind != "classifier":
        raise ModelError(f"{classifier} is no classifier: make one with `train-classifier`.")
    return Classifier(found.folder)
