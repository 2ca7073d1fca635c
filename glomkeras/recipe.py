"""A recipe: every setting of a training run, read from YAML and checked before any work."""

import difflib
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from glomkeras.errors import RecipeError
from glomkeras.files import PathLike, require_known_format
from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.slides.slide import COARSEST_MPP, FINEST_MPP

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Zoom = Annotated[float, Field(ge=0.2, le=5)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Budget(_Section):
    minutes: Positive | None = None
    steps: Annotated[int, Field(gt=0)] | None = None
    epochs: Positive | None = None

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give one of minutes, steps and epochs")
        return self


class Patches(_Section):
    size: Annotated[int, Field(ge=32, le=2048)]
    batch: Annotated[int, Field(ge=1, le=4096)]
    glomerulus_share: Annotated[float, Field(gt=0, le=1)]
    glass_share: Share


class Geometry(_Section):
    probability: Share
    shift: Annotated[float, Field(ge=0, le=0.5)]
    zoom: tuple[Zoom, Zoom]
    elastic: Share


class Colour(_Section):
    probability: Share
    stain_factor: Share
    stain_bias: Share
    jitter: Share
    blur: Annotated[float, Field(ge=0, le=10)]
    sharpen: Annotated[float, Field(ge=0, le=10)]
    noise: Annotated[float, Field(ge=0, le=255)]
    random_dyes: Share


class Loss(_Section):
    dice_weight: NotNegative


class Optimizer(_Section):
    learning_rate: Positive
    weight_decay: NotNegative
    warmup: Share
    decay: Literal["linear", "step"]


class Recipe(_Section):
    format_version: int
    network: Literal["compact", "unet"]
    init: str
    mpp: Annotated[float, Field(ge=FINEST_MPP, le=COARSEST_MPP)]
    splits: Annotated[list[Literal["train", "validation"]], Field(min_length=1)]
    keep: Literal["best", "last"]
    budget: Budget
    patches: Patches
    geometry: Geometry
    colour: Colour
    loss: Loss
    optimizer: Optimizer

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        architecture = ARCHITECTURES[self.network]
        fitting = architecture.input_size(max(self.patches.size - 2 * architecture.margin, 1))
        if fitting != self.patches.size:
            raise ValueError(
                f"the {self.network} network cannot take patches.size {self.patches.size}; "
                f"the next size that fits is {fitting}"
            )
        if self.init == "imagenet" and self.network != "compact":
            raise ValueError(f"the {self.network} network has no ImageNet weights")
        return self

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def load_recipe(
    config: PathLike = "default", settings: Iterable[str] = (), **overrides: Any
) -> Recipe:
    """A built-in recipe or a YAML file, over the default one.

    `settings` are `key=value` texts, such as `optimizer.learning_rate=3e-4`. They are applied
    next, and top-level `overrides` last.
    """
    merged = default = _read("default")
    for layer in [_read(config), *map(_parse_setting, settings), overrides]:
        merged = _overlay(merged, layer)
    require_known_format(merged["format_version"], config)
    try:
        return Recipe.model_validate(merged)
    except ValidationError as error:
        faults = "; ".join(_describe(dict(fault), default) for fault in error.errors())
        raise RecipeError(f"In the config, {faults}.") from error


def _read(config: PathLike) -> dict[str, Any]:
    built_in = {Path(it.name).stem: it for it in files("glomkeras.configs").iterdir()}
    names = sorted(name for name, it in built_in.items() if it.name.endswith(".yaml"))
    file = built_in[str(config)] if config in names else Path(config)
    if not file.is_file():
        raise RecipeError(f"The config {config} is no file, and none of {', '.join(names)}.")
    content = _parse_yaml(file.read_bytes(), config) or {}
    if not isinstance(content, dict):
        raise RecipeError(f"{config} must hold `key: value` lines.")
    return content


def _parse_setting(setting: str) -> dict[str, Any]:
    keys, equals, text = setting.partition("=")
    if not equals:
        raise RecipeError(f"--set takes key=value, not {setting!r}.")
    value = _parse_yaml(text, f"--set {setting}")
    for key in reversed(keys.strip().split(".")):
        value = {key: value}
    return value


def _parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise RecipeError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from error


def _overlay(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        # A budget has one unit, so a new one replaces the old whole.
        merges = isinstance(value, dict) and isinstance(base.get(key), dict) and key != "budget"
        merged[key] = _overlay(base[key], value) if merges else value
    return merged


def _describe(fault: dict[str, Any], default: dict[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] != "extra_forbidden":
        message = fault["msg"].removeprefix("Value error, ")
        return f"{key}: {message}" if key else message
    known = [
        f"{name}.{inner}" if inner else name
        for name, value in default.items()
        for inner in (value if isinstance(value, dict) else [""])
    ]
    meant = difflib.get_close_matches(key, known, 1)
    return f"the key {key!r} is unknown" + (f" (did you mean '{meant[0]}'?)" if meant else "")
