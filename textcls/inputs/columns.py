"""Which column, or JSON key, holds which part of a document."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from typing import Any

from textcls.errors import InputError, quote_all
from textcls.inputs.names import CONTENT, PARTS, find_text_and_title, fold, meaning_of
from textcls.inputs.options import Reading, ReadOptions
from textcls.inputs.records import embedded, pick


def parts_named(cells: Iterable[str], options: ReadOptions) -> dict[str, int]:
    """Return the parts that a row would name if it were a header, each with its first place."""
    found: dict[str, int] = {}
    for place, cell in enumerate(cells):
        meaning = meaning_of(cell)
        for part in PARTS:
            given = options.column_for(part)
            if _is_spelling(cell, given) if given else meaning and meaning.part == part:
                found.setdefault(part, place)
    return found


def match_names(names: Sequence[str], options: Reading, known: dict[str, str]) -> dict[str, str]:
    """Add to `known` the name that each remaining part goes by, where there is one."""
    matched = dict(known)
    for part in PARTS:
        if (given := options.column_for(part)) and (name := find_name(given, names)):
            matched.setdefault(part, name)
    for part in PARTS:
        if part in matched or options.column_for(part):
            continue
        tiers = {
            name: meaning.tier
            for name in names
            if (meaning := meaning_of(name)) and meaning.part == part
            if name not in matched.values()
            # A "type" or "tags" field must not pass for a known truth.
            if options.labelled or part != "label" or not meaning.is_vague
        }
        rivals = [name for name in names if tiers.get(name) == min(tiers.values(), default=0)]
        if len(rivals) == 1:
            matched[part] = rivals[0]
        elif rivals and (part in CONTENT or (part == "label" and options.labelled)):
            raise InputError(
                f"{quote_all(rivals)} could each be the {part}: choose with --{part}-column"
            )
    return matched


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """Find a name that an option gave. `a.b` is taken on trust where there is an `a`."""
    if wanted in names or wanted.partition(".")[0] in names:
        return wanted
    return next((name for name in names if _is_spelling(name, wanted)), None)


def column_of(wanted: str, header: Sequence[str]) -> str | None:
    """Find the column that a name is, or that it leads into."""
    name = find_name(wanted, header)
    return name if name is None or name in header else name.partition(".")[0]


def open_envelope(
    keys: Sequence[str], records: Sequence[Mapping[str, object]], options: Reading
) -> Reading:
    """Lead the options into the one field that holds each document, as log shippers wrap them."""
    outer = match_names(keys, options, {})
    has_content = any(part in outer for part in CONTENT)
    inside: dict[str, dict[str, str]] = {}
    for key in [outer["text"]] if "text" in outer else [] if has_content else keys:
        values = [value for record in records if (value := pick(record, key))]
        objects = list(takewhile(is_document, map(embedded, values)))
        if objects and len(objects) == len(values):
            inner_keys = [*dict.fromkeys(chain.from_iterable(objects))]
            inside[key] = match_names(inner_keys, Reading(labelled=options.labelled), {})
    if len(inside) != 1:
        return options
    [(key, names)] = inside.items()
    if options.text_column:
        inner = next(names[part] for part in CONTENT if part in names)
        raise InputError(f'"{key}" holds JSON: reach into it with --text-column {key}.{inner}')
    found: dict[str, Any] = {
        f"{part}_column": f"{key}.{name}"
        for part, name in names.items()
        if not options.column_for(part)
    }
    return replace(options, **found) if "text" in names or not has_content else options


def is_document(value: object) -> bool:
    """Whether a value is an object with a key that can only mean a text, a title or a page."""
    meanings = map(meaning_of, value) if isinstance(value, dict) else ()
    return any(each and each.part in CONTENT and not each.is_vague for each in meanings)


def _is_spelling(cell: str, name: str) -> bool:
    return 0 < len(cell) < 10 * len(name) and fold(cell) == fold(name)


def fixed_names(matched: Mapping[str, str], options: ReadOptions) -> dict[str, str]:
    """Leave the text and the title to each row, unless an option names them."""
    free = {part for part in ("text", "title") if not options.column_for(part)}
    return {part: name for part, name in matched.items() if part not in free}


def check_names(matched: dict[str, str], names: Sequence[str], options: Reading) -> None:
    """Refuse a file that lacks a text, or a column which an option names."""
    among = f"among {quote_all([name for name in names if name])}"
    for part in PARTS:
        if (given := options.column_for(part)) and part not in matched:
            raise InputError(f'no column "{given}" (--{part}-column) {among}')
    if options.needs_text and not any(part in matched for part in CONTENT):
        raise InputError(f"found no text {among}: name it with --text-column")


def check_for_unread_text(
    matched: dict[str, str], records: Iterable[Mapping[str, object]], options: ReadOptions
) -> None:
    """Refuse to read titles alone while a column of another name seems to hold the articles."""
    if "text" in matched or "html" in matched or options.title_column:
        return
    given = fixed_names(matched, options)
    unread = Counter(find_text_and_title(r, given, strings_only=True)[1] for r in records)
    for name, _ in unread.most_common(1):
        if name:
            raise InputError(
                f"{quote_all([name])} may be the text: say so with --text-column, "
                f'or read titles alone with --title-column "{matched["title"]}"'
            )
