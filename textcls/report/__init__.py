"""An evaluation as one self-contained HTML page, without scripts."""

from textcls.report.page import render_report

__all__ = ["render_report"]
