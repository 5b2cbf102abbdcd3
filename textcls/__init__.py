"""A text classifier for Chinese and English."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from textcls.classifier import TextClassifier, load
    from textcls.config import Config
    from textcls.documents import Document

__all__ = ["Config", "Document", "TextClassifier", "load"]

_HOMES = {
    "Config": "config",
    "Document": "documents",
    "TextClassifier": "classifier",
    "load": "classifier",
}


def __getattr__(name: str) -> object:
    # Imported on first use: scikit-learn and numba would add a second to `textcls --help`.
    if name not in _HOMES:
        raise AttributeError(f"module 'textcls' has no attribute {name!r}")
    return getattr(import_module(f"textcls.{_HOMES[name]}"), name)
