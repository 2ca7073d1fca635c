"""Read a CSV as people save it."""

import csv
import io
from collections.abc import Collection

_LONGEST_CELL = 2**30  # a run-length cell holds a whole slide


def read_table(text: str, keys: Collection[str]) -> list[tuple[int, list[str]]]:
    """(Line number, cells) of the header, in snake case, and of each row that says something.

    The header is the first line with one of `keys` as a cell. Without one, the list is empty.
    """
    csv.field_size_limit(_LONGEST_CELL)
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        for line, cells in lines:
            if not set(keys).isdisjoint(header := _lowered(cells)):
                rows = [it for it in lines if any(it[1]) and _lowered(it[1]) != header]
                return [(line, header), *rows]
    return []


def _lowered(cells: list[str]) -> list[str]:
    return [cell.casefold().replace(" ", "_") for cell in cells]
