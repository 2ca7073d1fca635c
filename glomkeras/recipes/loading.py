"""Read a recipe from its layers: the default, a file, `key=value` texts, then options."""

import difflib
from collections.abc import Iterable
from functools import reduce
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from glomkeras.errors import RecipeError
from glomkeras.files import PathLike, read_at_most, require_known_format
from glomkeras.recipes.classifier import ClassifierRecipe
from glomkeras.recipes.common import Section
from glomkeras.recipes.pretraining import METHODS, PretrainingRecipe
from glomkeras.recipes.segmenter import SegmenterRecipe
from glomkeras.recipes.translator import TranslatorRecipe

_MOST_BYTES = 1_000_000
_COMMANDS = {"cyclegan": "train-translator", "classifier": "train-classifier"}


def load_recipe(
    config: PathLike | None = None, settings: Iterable[str] = (), **overrides: Any
) -> SegmenterRecipe:
    """A built-in recipe or a YAML file, over the default one.

    `settings` are `key=value` texts, such as `optimizer.learning_rate=3e-4`. They are applied
    next, and top-level `overrides` last, unless they are None.
    """
    asked = _layers(config or "default", settings, overrides)
    if "method" in asked:
        command = _COMMANDS.get(str(asked["method"]), "pretrain")
        raise RecipeError(f"The config {config} is one for `{command}`, not for `train`.")
    return validated(SegmenterRecipe, _overlay(read_config("default"), asked), config)


def load_pretraining_recipe(
    method: str, config: PathLike | None = None, settings: Iterable[str] = (), **overrides: Any
) -> PretrainingRecipe:
    """As `load_recipe`, over the method's own default."""
    if method not in METHODS:
        raise RecipeError(f"The method is {method!r}; use {', '.join(METHODS)}.")
    return validated(METHODS[method], _over_method(method, config, settings, overrides), config)


def load_translator_recipe(
    config: PathLike | None = None, settings: Iterable[str] = (), **overrides: Any
) -> TranslatorRecipe:
    """As `load_recipe`, over `cyclegan`."""
    merged = _over_method("cyclegan", config, settings, overrides)
    return validated(TranslatorRecipe, merged, config)


def load_classifier_recipe(
    config: PathLike | None = None, settings: Iterable[str] = (), **overrides: Any
) -> ClassifierRecipe:
    """As `load_recipe`, over `classifier`."""
    merged = _over_method("classifier", config, settings, overrides)
    return validated(ClassifierRecipe, merged, config)


def budget_of(minutes: float | None, steps: int | None) -> dict[str, float] | None:
    """The `budget` override that a command's options ask for."""
    if minutes is not None and steps is not None:
        raise RecipeError("Give --minutes or --steps, not both.")
    asked = {"minutes": minutes, "steps": steps}
    return {unit: amount for unit, amount in asked.items() if amount is not None} or None


def require_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise RecipeError(f"The seed must be 0 to {2**32 - 1}, not {seed}.")


def validated[Schema: Section](
    schema: type[Schema], content: dict[str, Any], source: object
) -> Schema:
    """Every fault in `content` goes into one error."""
    require_known_format(content.get("format_version", 1), source)
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        faults = "; ".join(_describe(dict(fault), content) for fault in error.errors())
        raise RecipeError(f"In the config, {faults}.") from error


def read_config(config: PathLike) -> dict[str, Any]:
    built_in = {Path(it.name).stem: it for it in files("glomkeras.configs").iterdir()}
    names = sorted(name for name, it in built_in.items() if it.name.endswith(".yaml"))
    file = built_in[str(config)] if config in names else Path(config)
    if not file.is_file():
        raise RecipeError(f"The config {config} is no file, and none of {', '.join(names)}.")
    try:
        with file.open("rb") as opened:
            text = read_at_most(opened, _MOST_BYTES)
    except ValueError as error:
        raise RecipeError(f"{config} is no config: {error}.") from error
    content = _parse_yaml(text, config) or {}
    if not isinstance(content, dict):
        raise RecipeError(f"{config} must hold `key: value` lines.")
    return content


def _over_method(
    method: str, config: PathLike | None, settings: Iterable[str], overrides: dict[str, Any]
) -> dict[str, Any]:
    merged = _overlay(read_config(method), _layers(config or method, settings, overrides))
    if merged["method"] != method:
        raise RecipeError(f"The config is one for {merged['method']}, not for {method}.")
    return merged


def _layers(config: PathLike, settings: Iterable[str], overrides: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in overrides.items() if value is not None}
    return reduce(_overlay, [*map(_parse_setting, settings), given], read_config(config))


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
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # ValueError: such as a bad date
        raise RecipeError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from error


def _overlay(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        # A budget has one unit, so a new one replaces the old whole.
        merges = isinstance(value, dict) and isinstance(base.get(key), dict) and key != "budget"
        merged[key] = _overlay(base[key], value) if merges else value
    return merged


def _describe(fault: dict[str, Any], content: dict[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] != "extra_forbidden":
        message = fault["msg"].removeprefix("Value error, ")
        return f"{key}: {message}" if key else message
    known = [
        f"{name}.{inner}" if inner else str(name)
        for name, value in content.items()
        for inner in (value if isinstance(value, dict) else [""])
    ]
    meant = difflib.get_close_matches(key, [it for it in known if not it.startswith(key)], 1)
    return f"the key {key!r} is unknown" + (f" (did you mean '{meant[0]}'?)" if meant else "")
