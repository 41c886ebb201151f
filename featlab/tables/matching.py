"""Finds a schema's columns in new data, by name or by position."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from featlab._base.errors import InputError, suggest_name
from featlab._base.text import format_count
from featlab._base.warnings import DataWarning
from featlab.tables.options import ReadOptions
from featlab.tables.parsing.cells import normalize_name
from featlab.tables.schema import Schema
from featlab.tables.sources.grid import Grid


def rename_duplicates(names: list[str]) -> tuple[list[str], dict[str, tuple[str, ...]]]:
    """Returns unique names, and the new names of each repeated one: x becomes x_1 and x_2."""
    counts, taken = Counter(names), set(names)
    duplicates: dict[str, tuple[str, ...]] = {}
    unique = []
    for name in names:
        new_name = name
        if counts[name] > 1:
            new_name = f"{name}_{len(duplicates.get(name, ())) + 1}"
            while new_name in taken:
                new_name += "_"
            taken.add(new_name)
            duplicates[name] = (*duplicates.get(name, ()), new_name)
        unique.append(new_name)
    return unique, duplicates


def match_columns(
    title: str, grid: Grid, schema: Schema, optional: Sequence[str], options: ReadOptions
) -> dict[str, int]:
    """Returns the index in `grid` of each of the schema's columns, and of any `optional` ones."""
    required = [column.name for column in schema.columns]
    names, duplicates = rename_duplicates(grid.names)
    is_file = grid.source.separator is not None or grid.source.sheet is not None
    has_names, had_names = grid.source.header_rows > 0, schema.source.header_rows > 0
    indices = _match_names(names, [*schema.column_names, *optional]) if has_names else {}
    if has_names:
        is_positional = not had_names and indices.keys().isdisjoint(required)
    else:
        is_positional = not had_names or not is_file or options.header is False
    if is_positional:
        indices = _match_positions(title, grid, schema, is_file=is_file)
        if has_names and names != [str(position) for position in range(len(names))]:
            message = "The model was trained without column names, so columns match by position."
            grid.warnings.append(DataWarning("matched_by_position", message))
    if absent := [name for name in required if name not in indices]:
        if absent[0] in duplicates:
            raise InputError(f"{title} has more than one column named {absent[0]!r}. Remove one.")
        unmatched = [names[i] for i in sorted(set(range(len(names))) - set(indices.values()))]
        hint = suggest_name(absent[0], unmatched) if unmatched else ""
        hint = hint if hint.startswith("Did") else ""
        if not has_names:
            hint = "It has no header. If its columns are in the training order, pass --no-header."
        raise InputError(
            f"{title} lacks {format_count(len(absent), 'column')} that the model needs: "
            f"{', '.join(map(repr, absent[:8]))}{', ...' * (len(absent) > 8)}. {hint}".strip()
        )
    return {name: indices[name] for name in (*required, *optional) if name in indices}


def _match_names(names: list[str], expected: list[str]) -> dict[str, int]:
    """Matches exact names, and then names that differ in spelling where only one pair fits."""
    known = set(expected)
    indices = {name: index for index, name in enumerate(names) if name in known}
    found, absent = defaultdict(list), defaultdict(list)
    for name in known - indices.keys():
        absent[normalize_name(name)].append(name)
    for index, name in enumerate(names):
        if absent and name not in known:
            found[normalize_name(name)].append(index)
    for key, candidates in absent.items():
        if len(candidates) == len(found[key]) == 1:
            indices[candidates[0]] = found[key][0]
    return indices


def _match_positions(title: str, grid: Grid, schema: Schema, *, is_file: bool) -> dict[str, int]:
    """Chooses, by the number of columns, which of the training columns the data leaves out."""
    names, required = schema.column_names, {column.name for column in schema.columns}
    omissions = [(), schema.omissible[:1], schema.omissible, set(names) - required]
    layouts = [[name for name in names if name not in omitted] for omitted in omissions]
    start, stop = 0, len(grid.columns)
    while not (fitting := [layout for layout in layouts if len(layout) == stop - start]):
        if is_file and stop > start and grid.columns[stop - 1].find_empty_rows().all():
            stop -= 1
        elif is_file and stop > start and grid.columns[start].find_empty_rows().all():
            start += 1
        else:
            break
    if not fitting and is_file and stop - start > len(names):
        fitting = [list(names)]
        if not any(column.format.is_legacy for column in schema.columns):
            message = f"Columns after the first {len(names)} are ignored: training had no more."
            grid.warnings.append(DataWarning("matched_by_position", message))
    if not fitting:
        widths = " or ".join(map(str, sorted({len(layout) for layout in layouts}, reverse=True)))
        raise InputError(
            f"{title} has {format_count(len(grid.columns), 'column')}, matched by position, "
            f"but the model expects {widths}."
        )
    return {name: index for index, name in enumerate(fitting[0], start)}
