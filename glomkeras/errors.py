"""Faults that the user can mend. Each message names the file or setting, and the remedy."""


class GlomkerasError(Exception):
    """The base of every error that glomkeras raises on purpose."""


class SlideError(GlomkerasError):
    """An image is missing, damaged or has no scale."""


class NoScaleError(SlideError):
    """An image does not state its µm per pixel."""


class DatasetError(GlomkerasError):
    """A manifest or an annotation file is at fault."""


class RecipeError(GlomkerasError):
    """A config, or a setting given beside it, is at fault."""


class ModelError(GlomkerasError):
    """A model is missing, damaged or does not fit."""


class OutputError(GlomkerasError):
    """Going on would overwrite something, or a result cannot be written."""


class TrainingError(GlomkerasError):
    """Training could not give a usable model."""
