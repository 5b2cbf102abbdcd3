"""The dashboards' queries, with their variables filled in."""

import json

from tests.corpora import ROOT

FOLDER = ROOT / "deploy" / "grafana" / "dashboards"
BOARDS = {path.stem for path in FOLDER.glob("*.json")}


def dashboard_queries(boards, task=""):
    """Yield the board, title and legend of each query, and the query."""
    for board in sorted(boards):
        for panel in json.loads((FOLDER / f"{board}.json").read_text())["panels"]:
            for target in panel["targets"]:
                query = target["expr"].replace("$__rate_interval", "10m").replace("$task", task)
                query = query.replace("$window", "1h").replace("$sample", "all")
                yield (board, panel["title"], target["legendFormat"]), query
