"""The runs behind a study's cells. Each is trained when it is first asked for."""

import gc
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from glomkeras.data.class_folders import split_folders
from glomkeras.data.dataset import load_labelled, load_train_images
from glomkeras.errors import DatasetError, RecipeError, TrainingError
from glomkeras.evaluation.evaluate_classifier import scored_classes
from glomkeras.files import read_record
from glomkeras.machine import start_tensorflow
from glomkeras.progress import log
from glomkeras.recipes.common import RunRecipe
from glomkeras.recipes.loading import (
    budget_of,
    load_classifier_recipe,
    load_pretraining_recipe,
    load_recipe,
    load_translator_recipe,
)
from glomkeras.studies.plan import Cell, Plan, Pretraining, Training, Translation
from glomkeras.studies.summary import CLASSIFYING, SEGMENTING, Measures
from glomkeras.training.pretrain import pretrain
from glomkeras.training.train import train
from glomkeras.training.train_classifier import load_classes, train_classifier
from glomkeras.training.train_translator import train_translator


class Runs(ABC):
    """`home` is the folder of the study's config."""

    measures: ClassVar[Measures]
    _load: ClassVar[Callable[..., RunRecipe]]
    _fixed_settings: ClassVar[tuple[str, ...]] = ()

    def __init__(self, plan: Plan, home: Path, dataset: Path, out: Path) -> None:
        self._plan, self._home, self.dataset, self._out = plan, home, dataset, out
        self._encoder = cache(self._pretrain)

    def check(self) -> None:
        """Find the faults that would otherwise show hours in."""
        for method in self._plan.methods.values():
            self._load(**self._recipe(method.train))
            if method.pretrain:
                load_pretraining_recipe(method.pretrain.method, **self._recipe(method.pretrain))
            if not (source := self._beside(method.source)).exists():
                raise DatasetError(f"{source} does not exist.")

    def start(self) -> None:
        """Settle TensorFlow's threads now, or a resumed study's first scoring would."""
        recipes = (self._load(**self._recipe(it.train)) for it in self._plan.methods.values())
        start_tensorflow()
        from glomkeras.training.devices import choose_strategy, share_cores

        share_cores(max(it.patches.batch_pixels for it in recipes))
        choose_strategy()

    def translators(self) -> list[Path]:
        return [
            train_translator(self.dataset, self._out / "translators" / name, **self._options(asked))
            for name, asked in self._plan.translators.items()
        ]

    def model(self, cell: Cell) -> Path:
        """A search is decided by the kept loss: on the validation rows, else on the train rows."""
        method = self._plan.methods[cell.method]
        options = self._options(method.train)
        if method.pretrain:
            options["init"] = self._encoder(method.pretrain, method.source)
        if method.udagan:
            options["translators"] = self.translators()
        options |= {"freeze_encoder": cell.frozen, "seed": cell.seed}
        runs, failure = [], None
        for name, settings in cell.candidates().items():
            gc.collect()  # the last run's graphs and caches are held in cycles
            options["settings"] = [*method.train.settings, *self._fixed_settings, *settings]
            folder = self._out / "runs" / cell.method / name
            try:
                runs.append(self._learn(self._beside(method.dataset), folder, cell, options))
            except TrainingError as error:  # a search includes rates that diverge
                log.warning("%s: %s", name, error)
                failure = error
        if failure and not runs:
            raise failure
        return min(runs, key=lambda run: read_record(run / "run.json")["result"]["kept_loss"])

    @abstractmethod
    def _learn(self, data: Path, out: Path, cell: Cell, options: dict[str, Any]) -> Path:
        """Train one of the cell's runs."""

    def _pretrain(self, asked: Pretraining, source: str | None) -> Path:
        digest = hashlib.sha256((asked.model_dump_json() + (source or "")).encode()).hexdigest()[:6]
        folder = self._out / "pretraining" / f"{asked.method}-{digest}"
        return pretrain(self._beside(source), folder, **self._options(asked))

    def _beside(self, name: str | None) -> Path:
        """A method's own data, or else the study's."""
        return self.dataset.parent / name if name else self.dataset

    def _recipe(self, asked: Training | Translation) -> dict[str, Any]:
        config, budget = self._options(asked)["config"], budget_of(asked.minutes, asked.steps)
        return {"config": config, "settings": asked.settings, "budget": budget}

    def _options(self, asked: Training | Translation) -> dict[str, Any]:
        """Paths are relative to the study's config."""
        options = asked.model_dump()
        if asked.config and (self._home / asked.config).is_file():
            options["config"] = self._home / asked.config
        if options.get("init") not in (None, "shipped", "imagenet", "random"):
            options["init"] = self._home / options["init"]
        return options


class SegmenterRuns(Runs):
    measures = SEGMENTING
    _load = staticmethod(load_recipe)
    _fixed_settings = ("validation=ignore",)

    def check(self) -> None:
        super().check()
        plan = self._plan
        for method in plan.methods.values():
            load_train_images(self._beside(method.dataset), method.train.stain)
        for it in plan.translators.values():
            load_translator_recipe(**self._recipe(it), source=it.source, target=it.target)
            for stain in (it.source, it.target):
                load_train_images(self.dataset, stain)
        validated = (plan.methods[cell.method] for cell in plan.cells() if cell.validated)
        needed = {(self._beside(method.dataset), "validation") for method in validated}
        for dataset, split in [(self.dataset, plan.split), *needed]:
            if not load_labelled(dataset, [split]):
                raise DatasetError(
                    f"The study needs labelled {split} rows, and {dataset} has none."
                )

    def _learn(self, data: Path, out: Path, cell: Cell, options: dict[str, Any]) -> Path:
        return train(data, out, labels=cell.labels, **options)


class ClassifierRuns(Runs):
    measures = CLASSIFYING
    _load = staticmethod(load_classifier_recipe)

    def check(self) -> None:
        super().check()
        plan = self._plan
        if not split_folders(self.dataset):
            raise DatasetError(f"The study needs train and {plan.split} folders in {self.dataset}.")
        for cell in plan.cells():
            method = plan.methods[cell.method]
            if plan.translators or cell.validated or method.train.stain or "%" in cell.labels:
                raise RecipeError(
                    "A study of classifiers takes counts of `labels`, "
                    "and no `translators`, `validated` or `stain`."
                )
        for name, labels in {(plan.methods[it.method].dataset, it.labels) for it in plan.cells()}:
            classes = load_classes(self._beside(name), int(labels), 0)["training"]
            scored_classes(self.dataset, plan.split, list(classes))

    def _learn(self, data: Path, out: Path, cell: Cell, options: dict[str, Any]) -> Path:
        options = {key: it for key, it in options.items() if key != "stain"}
        return train_classifier(data, out, per_class=int(cell.labels), **options)
