"""Which column, or JSON key, holds which part of a document."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from textcls.errors import InputError
from textcls.readers.options import ReadOptions

CONTENT = ("text", "title", "html")

# For each part, tiers of names: a name in an earlier tier wins, two in one tier are ambiguous.
USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "text": (
        "text",
        "content contents body review sentence document article comment texts reviewtext "
        "正文 内容 文本 评论 句子 文章 文本内容 评论内容 新闻内容 文章内容 评价内容 內容 內文 評論",
        "message tweet description abstract summary query question 摘要 描述 简介 问题 评价",
    ),
    "title": ("title", "headline 标题 新闻标题 文章标题 题目 標題"),
    "html": ("html",),
    "label": (
        "label",
        "labels category class target 类别 标签 分类 類別 標籤 分類",
        "categories labelname classname categoryname topic sentiment tag tags type cat intent "
        "类型 类目 栏目 情感 类别名称 分类名称 類型",
    ),
    "id": ("id", "docid documentid uuid 编号 編號", "序号 序號"),
}
_PROSE = re.compile(r"[\u4e00-\u9fff]{4}|[A-Za-z] [A-Za-z]")
_TIERS = {part: [set(tier.split()) for tier in tiers] for part, tiers in USUAL_NAMES.items()}


def fold(name: str) -> str:
    """Drop what differs between spellings of one name: case, width, spaces, underscores."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return "".join(name.replace("_", " ").replace("\ufeff", " ").split())


def parts_named(cells: Iterable[str], options: ReadOptions) -> dict[str, int]:
    """Return the parts that a row would name if it were a header, each with its first place."""
    found: dict[str, int] = {}
    for place, cell in enumerate(cells):
        if 0 < len(cell) < 100:
            name = fold(cell)
            for part, tiers in _TIERS.items():
                given = options.column_for(part)
                if name == fold(given) if given else any(name in tier for tier in tiers):
                    found.setdefault(part, place)
    return found


def match_names(
    names: Sequence[str], options: ReadOptions, *, labelled: bool, known: dict[str, str]
) -> dict[str, str]:
    """Add to `known` the name that each remaining part goes by, where there is one."""
    matched = dict(known)
    for part in USUAL_NAMES:
        if (given := options.column_for(part)) and (name := find_name(given, names)):
            matched.setdefault(part, name)
    for part, tiers in _TIERS.items():
        if part in matched or options.column_for(part):
            continue
        if part == "label" and not labelled:
            tiers = tiers[:-1]  # A "type" or "tags" field must not pass for a known truth.
        free = [name for name in names if name not in matched.values()]
        rivals = next(filter(None, ([n for n in free if fold(n) in tier] for tier in tiers)), [])
        if len(rivals) == 1:
            matched[part] = rivals[0]
        elif rivals and (part in CONTENT or (part == "label" and labelled)):
            raise InputError(
                f"{quote_all(rivals)} could each be the {part}: choose with --{part}-column"
            )
    return matched


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """Find a name that an option gave. `a.b` is taken on trust where there is an `a`."""
    if wanted in names or wanted.partition(".")[0] in names:
        return wanted
    return next((name for name in names if fold(name) == fold(wanted)), None)


def check_names(
    matched: dict[str, str], names: Sequence[str], options: ReadOptions, *, labelled: bool
) -> None:
    """Refuse a file that lacks a column which an option names, or which the command needs."""
    among = f"among {quote_all([name for name in names if name])}"
    for part in USUAL_NAMES:
        if (given := options.column_for(part)) and part not in matched:
            raise InputError(f'no column "{given}" (--{part}-column) {among}')
    if not any(part in matched for part in CONTENT):
        raise InputError(f"found no text {among}: name it with --text-column")
    if labelled and "label" not in matched:
        raise InputError(f"found no label {among}: name it with --label-column")


def check_for_unread_text(
    matched: dict[str, str], records: Iterable[Mapping[str, object]], options: ReadOptions
) -> None:
    """Refuse to read titles alone while a column of another name seems to hold the articles."""
    if "text" in matched or "html" in matched or options.title_column:
        return
    title = matched["title"]
    sizes: Counter[str] = Counter()
    for record in records:
        for name, value in record.items():
            if isinstance(value, str) and (name == title or _PROSE.search(value)):
                sizes[name] += len(value)
    for name, size in sizes.most_common(1):
        if size > 2 * sizes[title] and name not in matched.values():
            raise InputError(
                f"{quote_all([name])} may be the text: say so with --text-column, "
                f'or read titles alone with --title-column "{title}"'
            )


def quote_all(names: Sequence[str], limit: int = 12) -> str:
    quoted = [f'"{" ".join(name.split())[:40]}"' for name in names[:limit]]
    return ", ".join(quoted + ["..."] * (len(names) > limit)) or "no names"
