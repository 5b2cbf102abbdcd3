"""The names that a document's parts go by: in files, in messages and in Python alike."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from textcls.documents import is_missing

PARTS = ("text", "title", "html", "label", "id")
CONTENT = PARTS[:3]

# For each part, tiers of names: a name in an earlier tier wins, two in one tier are ambiguous.
_USUAL_NAMES = {
    "text": (
        "text",
        "content contents body review sentence document article comment texts reviewtext "
        "texta textb sentence1 sentence2 "
        "正文 内容 文本 评论 句子 文章 文本内容 评论内容 新闻内容 文章内容 评价内容 內容 內文 評論",
        "message tweet description abstract summary query question 摘要 描述 简介 问题 评价",
    ),
    "title": ("title", "headline 标题 新闻标题 文章标题 题目 標題"),
    "html": ("html",),
    "label": (
        "label",
        "labels category class target 类别 标签 分类 類別 標籤 分類",
        "categories labelname classname categoryname topic sentiment tag tags type cat cats intent "
        "类型 类目 栏目 情感 类别名称 分类名称 類型",
    ),
    "id": ("id", "docid documentid uuid 编号 編號", "序号 序號"),
}
_LONGEST_NAME = 100
_PROSE = re.compile(r"[\u4e00-\u9fff]{4}|[A-Za-z] [A-Za-z]")


class Meaning(NamedTuple):
    part: str
    tier: int

    @property
    def is_vague(self) -> bool:
        """Whether the name as often means something else, as "summary" and "type" do."""
        return self.tier == 2


_MEANINGS = frozendict(
    (name, Meaning(part, tier))
    for part, tiers in _USUAL_NAMES.items()
    for tier, names in enumerate(tiers)
    for name in names.split()
)


@lru_cache(4096)
def fold(name: str) -> str:
    """Drop what differs between spellings of one name: case, width, spaces, underscores."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return "".join(name.replace("_", " ").replace("\ufeff", " ").split())


def meaning_of(name: object) -> Meaning | None:
    is_name = isinstance(name, str) and len(name) < _LONGEST_NAME
    return _MEANINGS.get(fold(name)) if is_name else None


def find_text_and_title(
    record: Mapping[str, Any], given: Mapping[str, str], *, strings_only: bool
) -> tuple[dict[str, str], str | None]:
    """Add to the `given` names those of the record's text and title.

    A filled field wins, then the earlier tier, then the longer value. Also return the name of a
    field that may be the body, but is not read.

    >>> find_text_and_title({"text": "", "content": "降准", "body": "降"}, {}, strings_only=True)
    ({'text': 'content'}, 'body')
    """
    ranked = []
    for name, value in record.items():
        meaning = meaning_of(name)
        if meaning and meaning.part in ("text", "title") and name not in given.values():
            is_string = isinstance(value, str)
            if is_string or not strings_only or meaning.tier == 0:
                size = len(value.strip()) if is_string else int(not is_missing(value))
                ranked.append((not size, meaning, -size, name))
    names, bodies = dict(given), []
    for is_empty, meaning, _, name in sorted(ranked):
        names.setdefault(meaning.part, name)
        if meaning.part == "text" and not is_empty and "text" not in given:
            bodies.append((meaning, name))
    if len(bodies) > 1:
        (first, _), (second, name) = bodies[:2]
        return names, name if second == first or not second.is_vague else None
    if bodies or given.keys() & {"text", "title"} or record.get(given.get("html", "")):
        return names, None
    return names, _unread_body(record, names)


def is_rival(name: str, found: Mapping[str, str], given: Mapping[str, str]) -> bool:
    """Whether a field, when filled, matters to the choice of the text or title that was `found`."""
    meaning = meaning_of(name)
    if not meaning or meaning.part not in {"text", "title"} - given.keys():
        return False
    return not meaning.is_vague or meaning == meaning_of(found.get(meaning.part))


def _unread_body(record: Mapping[str, Any], names: Mapping[str, str]) -> str | None:
    """Find a field that seems to hold the article of a document with only a title."""
    if not isinstance(title := record.get(names.get("title", "")), str):
        return None
    for name, value in record.items():
        is_long = isinstance(value, str) and len(value) > 2 * len(title) and _PROSE.search(value)
        is_nested = isinstance(value, dict | list) and value and meaning_of(name) == ("text", 1)
        if (is_long or is_nested) and name not in names.values():
            return str(name)[:_LONGEST_NAME]
    return None
