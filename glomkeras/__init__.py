"""Segment glomeruli in kidney slides, and train segmenters from outlines. See docs/python.md."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

# Set here because the libraries read them once, at import.
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

# Python started in a checkout imports this folder, where cli/ and configs/ lie beside the package.
if (_checkout := Path(__file__).parents[1]).joinpath("configs", "default.yaml").exists():
    __path__.append(str(_checkout))

if TYPE_CHECKING:
    from glomkeras.annotations.writing import convert as convert
    from glomkeras.data.check import check as check
    from glomkeras.data.draft import dataset as dataset
    from glomkeras.errors import GlomkerasError as GlomkerasError
    from glomkeras.evaluation.diversity import diversity as diversity
    from glomkeras.evaluation.evaluate import evaluate as evaluate
    from glomkeras.evaluation.shift import shift as shift
    from glomkeras.inference.classify import classify as classify
    from glomkeras.inference.segment import find_glomeruli as find_glomeruli
    from glomkeras.inference.segment import segment as segment
    from glomkeras.inference.translate import translate as translate
    from glomkeras.serving.classifier import load_classifier as load_classifier
    from glomkeras.serving.model import load_model as load_model
    from glomkeras.serving.versions import export as export
    from glomkeras.slides.slide import Slide as Slide
    from glomkeras.studies.study import study as study
    from glomkeras.tour import demo as demo
    from glomkeras.training.pretrain import pretrain as pretrain
    from glomkeras.training.train import train as train
    from glomkeras.training.train_classifier import train_classifier as train_classifier
    from glomkeras.training.train_translator import train_translator as train_translator

# Imported on first use, so that `--help` and each command pay only for what they need.
_HOMES = {
    "GlomkerasError": "errors",
    "Slide": "slides.slide",
    "check": "data.check",
    "classify": "inference.classify",
    "convert": "annotations.writing",
    "dataset": "data.draft",
    "demo": "tour",
    "diversity": "evaluation.diversity",
    "evaluate": "evaluation.evaluate",
    "export": "serving.versions",
    "find_glomeruli": "inference.segment",
    "load_classifier": "serving.classifier",
    "load_model": "serving.model",
    "pretrain": "training.pretrain",
    "segment": "inference.segment",
    "shift": "evaluation.shift",
    "study": "studies.study",
    "train": "training.train",
    "train_classifier": "training.train_classifier",
    "train_translator": "training.train_translator",
    "translate": "inference.translate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'glomkeras' has no attribute {name!r}")
    return getattr(import_module(f"glomkeras.{_HOMES[name]}"), name)
