"""A study's config, and the cells that it asks for. See docs/studies.md."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from glomkeras.recipes.common import NotNegative, Positive, Section
from glomkeras.recipes.segmenter import LabelBudget

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_+-]*$")]  # it names a folder


class Training(Section):
    """The options of `train`, under the names that the Python function gives them.

    Their JSON names a stored study's pre-training folders, so the fields must stay as they are.
    """

    config: str | None = None
    init: str | None = None
    minutes: Positive | None = None
    steps: Annotated[int, Field(gt=0)] | None = None
    stain: str | None = None
    settings: tuple[str, ...] = ()


class Pretraining(Training):
    method: str


class Translation(Section):
    source: str
    target: str
    config: str | None = None
    minutes: Positive | None = None
    steps: Annotated[int, Field(gt=0)] | None = None
    settings: tuple[str, ...] = ()


class Method(Section):
    dataset: str | None = None
    source: str | None = None
    udagan: bool = False
    pretrain: Pretraining | None = None
    train: Training = Training()

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.source and not self.pretrain:
            raise ValueError("`source` is what `pretrain` learns from, and there is no `pretrain`")
        if self.pretrain and self.train.init:
            raise ValueError("with `pretrain`, `train` starts from it and takes no `init`")
        return self


class Search(Section):
    learning_rates: Annotated[tuple[Positive, ...], Field(min_length=1)]
    weight_decays: Annotated[tuple[NotNegative, ...], Field(min_length=1)]


class Grid(Section):
    methods: list[Name] | None = None
    labels: Annotated[list[LabelBudget], Field(min_length=1)]
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], Field(min_length=1)] = [0]
    frozen: Annotated[list[bool], Field(min_length=1)] = [False]
    validated: Annotated[list[bool], Field(min_length=1)] = [False]
    mds1: Annotated[list[bool], Field(min_length=1)] = [False]
    search: Search | None = None


class Cell(NamedTuple):
    method: str
    labels: str
    frozen: bool
    validated: bool
    mds1: bool
    search: Search | None
    seed: int

    @property
    def variant(self) -> str:
        """The method, and how this cell departs from plain fine-tuning."""
        marks = {"frozen": self.frozen, "validated": self.validated}
        marks |= {"searched": bool(self.search), "MDS1": self.mds1}
        return ", ".join([self.method, *(name for name, marked in marks.items() if marked)])

    def candidates(self) -> dict[str, list[str]]:
        """The settings of each run that this cell chooses from, by the run's name."""
        name = f"{self.labels.replace('%', 'pc')}-seed{self.seed}"
        name += "-frozen" * self.frozen + "-validated" * self.validated
        settings = ["validation=use", "keep=best"] if self.validated else []
        if not self.search:
            return {name: settings}
        return {
            f"{name}-rate{rate:g}-decay{decay:g}": [
                *settings,
                f"optimizer.learning_rate={rate}",
                f"optimizer.weight_decay={decay}",
            ]
            for rate, decay in product(self.search.learning_rates, self.search.weight_decays)
        }


class Plan(Section):
    format_version: int = 1
    dataset: str
    split: Literal["train", "validation", "test"] = "test"
    methods: Annotated[dict[Name, Method], Field(min_length=1)]
    translators: dict[Name, Translation] = {}
    grids: Annotated[list[Grid], Field(min_length=1)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if unknown := {it for grid in self.grids for it in grid.methods or []} - {*self.methods}:
            raise ValueError(f"a grid names {', '.join(sorted(unknown))}, which `methods` lacks")
        if len({grid.search for grid in self.grids} - {None}) > 1:
            raise ValueError("the grids that have a `search` must have the same one")
        asking = [it.udagan for it in self.methods.values()] + [any(it.mds1) for it in self.grids]
        if any(asking) != bool(self.translators):
            raise ValueError("`translators` go with a method's `udagan` or a grid's `mds1`")
        return self

    def cells(self) -> list[Cell]:
        """Each once, though grids may overlap."""

        def of(grid: Grid) -> Iterator[Cell]:
            axes = (grid.labels, grid.frozen, grid.validated, grid.mds1, [grid.search], grid.seeds)
            return map(Cell._make, product(grid.methods or self.methods, *axes))

        return list(dict.fromkeys(cell for grid in self.grids for cell in of(grid)))
