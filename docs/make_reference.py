"""Write reference.md from the commands and the recipes' schemas: `python make_reference.py`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from glomkeras.cli.main import main
from glomkeras.recipes.classifier import ClassifierRecipe
from glomkeras.recipes.loading import read_config
from glomkeras.recipes.pretraining import METHODS
from glomkeras.recipes.segmenter import SegmenterRecipe
from glomkeras.recipes.translator import TranslatorRecipe

REFERENCE = Path(__file__).with_name("reference.md")
_RECIPES = [
    ("default", SegmenterRecipe, "training.md#recipes"),
    *((name, schema, "pretraining.md#keys") for name, schema in METHODS.items()),
    ("cyclegan", TranslatorRecipe, "stains.md#train-translator"),
    ("classifier", ClassifierRecipe, "classifying.md#recipes"),
]
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def commands() -> Iterator[str]:
    root = click.Context(main, info_name="glomkeras", terminal_width=100)
    for name, command in main.commands.items():
        yield f"### {name}\n\n```text\n{command.get_help(click.Context(command, root, name))}\n```"


def values(schema: dict[str, Any]) -> str:
    """In words, from a JSON schema."""
    if "anyOf" in schema:
        return " or ".join(values(it) for it in schema["anyOf"] if it.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{it}`" for it in schema.get("enum", [schema.get("const")]))
    if schema["type"] == "array":
        parts = dict.fromkeys(map(values, schema.get("prefixItems") or [schema["items"]]))
        return f"list of {'; '.join(parts)}"
    bounds = (f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if key in schema)
    return f"{schema['type']} {', '.join(bounds)}".strip()


def keys(schema: dict[str, Any], sections: dict[str, Any], given: Any, path: str) -> Iterator[str]:
    for name, own in schema["properties"].items():
        value = given.get(name, own.get("default"))
        if "$ref" in own:
            yield from keys(sections[Path(own["$ref"]).name], sections, value, f"{path}{name}.")
        else:
            shown = "" if value is None else f"`{json.dumps(value).replace('"', '')}`"
            yield f"| `{path}{name}` | {values(own)} | {shown} |"


def recipes() -> Iterator[str]:
    for name, recipe, page in _RECIPES:
        schema = recipe.model_json_schema()
        rows = "\n".join(keys(schema, schema["$defs"], read_config(name), ""))
        heading = "| key | takes | value |\n|---|---|---|"
        yield f"### Recipe `{name}`\n\n[What the keys mean]({page}).\n\n{heading}\n{rows}"


def reference() -> str:
    title = "# Reference\n\n`python docs/make_reference.py` makes this page from the code."
    return "\n\n".join([title, "## Commands", *commands(), "## Configs", *recipes()]) + "\n"


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
