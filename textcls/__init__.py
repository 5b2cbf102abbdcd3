"""A text classifier for Chinese and English."""

# Lazy, since scikit-learn and numba would add a second to `textcls --help`.
lazy from textcls.classifier import TextClassifier, check, load
lazy from textcls.config import Config
lazy from textcls.documents import Document

__all__ = ["Config", "Document", "TextClassifier", "check", "load"]
