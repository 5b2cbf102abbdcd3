"""Write the dashboards: `python deploy/grafana/generate.py`.

Every monitor exports the same gauges, so queries take their `max`; they `sum` counters.
"""

import json
import re
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueColorMode, BigValueTextMode
from grafana_foundation_sdk.models.dashboard import (
    DashboardLinkType,
    DataSourceRef,
    VariableOption,
)

FOLDER = Path(__file__).with_name("dashboards")

Panel = stat.Panel | timeseries.Panel
Queries = dict[str, str]  # expressions by legend

_SOURCE = DataSourceRef("prometheus", "prometheus")
_SHARE = "percentunit"
_ACTIVE = 'and on (model) textcls_deployed_model_info{role="active"}'
_VERDICTS = 'window="$window", sample="$sample"'
_WINDOW = {"window": ["5m", "1h", "24h"]}
# Metrics of the pipeline. Each of the others has series for each task.
_SHARED = {
    "documents_total",
    "dead_letters_total",
    "worker_ready",
    "consumer_lag",
    "latency_seconds_bucket",
}


def _of_task(expression: str) -> str:
    """Select the dashboard's task. An empty name selects series without the label: the main's."""

    def select(metric: re.Match[str]) -> str:
        selectors = ", ".join(filter(None, [metric[2], 'task="$task"']))
        return metric[0] if metric[1] in _SHARED else f"textcls_{metric[1]}{{{selectors}}}"

    return re.sub(r"textcls_(\w+)(?:\{(.*?)\})?", select, expression)


def _targets(queries: Queries, *, instant: bool) -> list[prometheus.Dataquery]:
    targets = [
        prometheus.Dataquery()
        .expr(_of_task(expression))
        .legend_format(legend)
        .ref_id(chr(ord("A") + number))
        for number, (legend, expression) in enumerate(queries.items())
    ]
    return [target.instant() if instant else target.range() for target in targets]


def figure(title: str, query: str, unit: str = "short", legend: str = "") -> Panel:
    """A present value. The query is instant, so that a series that has gone shows as no data."""
    return (
        stat.Panel()
        .title(title)
        .datasource(_SOURCE)
        .targets([*_targets({legend or title: query}, instant=True)])
        .unit(unit)
        .no_value("no data")
        .color_mode(BigValueColorMode.NONE)
        .text_mode(BigValueTextMode.VALUE_AND_NAME if legend else BigValueTextMode.VALUE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .span(6)
        .height(4)
    )


def graph(title: str, queries: Queries, unit: str = "short", note: str = "") -> Panel:
    return (
        timeseries.Panel()
        .title(title)
        .description(note)
        .datasource(_SOURCE)
        .targets([*_targets(queries, instant=False)])
        .unit(unit)
        .legend(common.VizLegendOptions().show_legend(True))
        .span(12)
        .height(8)
    )


def rate(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (rate(textcls_{counter}[$__rate_interval]))"


def quantile(share: float, histogram: str) -> str:
    return f"histogram_quantile({share}, {rate(f'{histogram}_bucket', 'le')})"


def of_active(gauge: str, selectors: str = "", by: str = "") -> str:
    return f"max by ({by}) (textcls_{gauge}{{{selectors}}} {_ACTIVE})"


def traffic() -> list[Panel]:
    dead = rate('documents_total{outcome="dead_letter"}')
    waiting = 'textcls_consumer_lag{group=~".*[.]workers"}'
    return [
        figure("Documents a second", rate("documents_total")),
        figure("Documents waiting", f"sum(max by (partition) ({waiting}))"),
        figure("Ready workers", "sum(textcls_worker_ready) or vector(0)"),
        figure("Dead-lettered", f"{dead} / {rate('documents_total')}", _SHARE),
        graph("Documents by outcome", {"{{outcome}}": rate("documents_total", "outcome")}, "ops"),
        graph(
            "Lag",
            {"{{topic}}": "sum by (topic) (max by (topic, partition) (textcls_consumer_lag))"},
        ),
        graph(
            "From produce to label",
            {f"p{p}": quantile(p / 100, "latency_seconds") for p in (50, 99)},
            "s",
        ),
        graph("Documents by worker", {"{{instance}}": rate("documents_total", "instance")}, "ops"),
        graph("Dead letters", {"{{reason}}": rate("dead_letters_total", "reason")}, "ops"),
        graph("Abstentions", {"{{reason}}": rate("abstentions_total", "reason")}, "ops"),
        graph(
            "Workers by model",
            {"{{model}} {{role}}": "sum by (model, role) (textcls_model_info)"},
        ),
    ]


def quality() -> list[Panel]:
    macro = f'{_VERDICTS}, average="macro"'
    estimated = 'max by (model) (textcls_estimated_accuracy{window="$window"})'
    return [
        figure("Accuracy of the active model", of_active("overall_accuracy", _VERDICTS), _SHARE),
        figure("Macro F1", of_active("overall_f1", macro), _SHARE),
        figure("Verdicts", of_active("overall_verdicts", _VERDICTS)),
        figure("Abstained", of_active("overall_abstention_ratio", _VERDICTS), _SHARE),
        graph("Precision", {"{{label}}": of_active("precision", _VERDICTS, "label")}, _SHARE),
        graph("Recall", {"{{label}}": of_active("recall", _VERDICTS, "label")}, _SHARE),
        graph(
            "Accuracy by model",
            {
                "{{model}}": f"max by (model) (textcls_overall_accuracy{{{_VERDICTS}}})",
                "{{model}} estimated": estimated,
            },
            _SHARE,
            "If editors send only corrections, choose the audit sample: all verdicts are biased.",
        ),
        graph("Verdicts by class", {"{{label}}": of_active("verdicts", _VERDICTS, "label")}),
        graph("Feedback", {"{{outcome}}": rate("feedback_total", "outcome")}, "ops"),
        graph("Sent for review", {"{{kind}}": rate("reviews_total", "kind")}, "ops"),
        graph(
            "The join",
            {
                "{{pool}}": "max by (pool) (textcls_join_entries)",
                "unmatched feedback": 'max(textcls_unmatched_feedback{window="$window"})',
            },
        ),
        graph(
            "Share of ids that the join keeps",
            {"{{pool}}": "max by (pool) (textcls_join_sample_ratio)"},
            _SHARE,
        ),
    ]


def rollout() -> list[Panel]:
    share = "max by (candidate, mode) (textcls_rollout_traffic_ratio)"
    ended = (
        "1000 * topk(1, max by (candidate, action) (textcls_rollout_decision_timestamp_seconds))"
    )
    return [
        figure("Candidate", share, _SHARE, "{{mode}} {{candidate}}"),
        figure("Paired verdicts", "max(textcls_rollout_pairs)"),
        figure("Difference", 'max(textcls_rollout_difference{estimate="mean"})', _SHARE),
        figure("Last decision", ended, "dateTimeFromNow", "{{candidate}} {{action}}"),
        graph(
            "Candidate's accuracy less the active model's",
            {"{{estimate}}": "max by (estimate) (textcls_rollout_difference)"},
            _SHARE,
            "A canary is rolled back when the high bound falls under zero.",
        ),
        graph(
            "Accuracy on the same documents",
            {"{{role}}": "max by (role) (textcls_rollout_accuracy)"},
            _SHARE,
        ),
        graph(
            "Disagreement",
            {"{{kind}}": "max by (kind) (textcls_rollout_disagreement_ratio)"},
            _SHARE,
            "A canary that is clearly past the limit is rolled back, even without feedback.",
        ),
        graph(
            "Documents served in five minutes",
            {"{{model}}": 'max by (model) (textcls_window_documents{window="5m"})'},
        ),
        graph("Model loads", {"{{outcome}}": "sum by (outcome) (textcls_model_reloads_total)"}),
    ]


def drift() -> list[Panel]:
    window = 'window="$window"'
    estimated, unknown = (
        of_active(g, window) for g in ("estimated_accuracy", "unknown_terms_ratio")
    )
    return [
        figure("Estimated accuracy", estimated, _SHARE),
        figure("Unknown words", unknown, _SHARE),
        figure("Drift in the mix of labels", of_active("label_drift", window), _SHARE),
        figure("IDF epoch", "max(textcls_deployed_idf_epoch)", "none"),
        graph(
            "Estimated accuracy",
            {"live": estimated, "in training": of_active("training_accuracy")},
            _SHARE,
            "The mean calibrated confidence. It needs no feedback.",
        ),
        graph(
            "Unknown words",
            {"live": unknown, "in training": of_active("training_unknown_terms_ratio")},
            _SHARE,
        ),
        graph("Mix of labels", {"{{label}}": of_active("label_ratio", window, "label")}, _SHARE),
        graph(
            "Drift and abstention",
            {
                "drift in the mix": of_active("label_drift", window),
                "abstained": of_active("abstention_ratio", window),
            },
            _SHARE,
        ),
        graph(
            "The active model's IDF epoch",
            {
                "published": "max(textcls_deployed_idf_epoch)",
                "oldest in a worker": f"min(textcls_idf_epoch {_ACTIVE})",
            },
            "none",
        ),
        graph("IDF epochs so far", {"{{outcome}}": "max by (outcome) (textcls_idf_epochs_total)"}),
    ]


def learner() -> list[Panel]:
    examples = "max by (state) (textcls_learner_examples)"
    trained = "1000 * max(textcls_learner_training_timestamp_seconds)"
    return [
        figure("Usable examples", 'max(textcls_learner_examples{state="usable"})'),
        figure("Labels held for a person", "max(textcls_learner_held_labels)"),
        figure("Evidence for promotion", "max(textcls_learner_trial_progress_ratio)", _SHARE),
        figure("Last training", trained, "dateTimeFromNow"),
        graph(
            "Accuracy in the trial",
            {"{{role}}": "max by (role) (textcls_learner_trial_accuracy)"},
            _SHARE,
            "On audit verdicts that neither model was trained on.",
        ),
        graph(
            "The trial's verdicts",
            {"{{kind}}": "max by (kind) (textcls_learner_trial_verdicts)"},
            note="Discounted verdicts are from editors who hardly ever confirm the active model.",
        ),
        graph(
            "Decisions so far", {"{{action}}": "max by (action) (textcls_learner_decisions_total)"}
        ),
        graph("Examples", {"{{state}}": examples, "unlabelled": "max(textcls_learner_unlabelled)"}),
        graph(
            "Learners",
            {"leading": "sum(textcls_learner_leading)", "failing": "sum(textcls_learner_failing)"},
        ),
    ]


def render(name: str, title: str, panels: list[Panel], choices: dict[str, list[str]]) -> str:
    links = dashboard.DashboardLink("textcls").type(DashboardLinkType.DASHBOARDS).tags(["textcls"])
    board = (
        dashboard.Dashboard(f"textcls: {title}")
        .uid(f"textcls-{name}")
        .tags(["textcls"])
        .link(links.keep_time(True))
        .time("now-1h", "now")
        .refresh("10s")
        .readonly()
    )
    board.with_variable(dashboard.TextBoxVariable("task").label("task (empty for the main one)"))
    for variable, values in choices.items():
        options = [VariableOption(value == values[0], value, value) for value in values]
        choice = dashboard.CustomVariable(variable).values(",".join(values))
        board.with_variable(choice.options(options).current(options[0]))
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number))
    return json.dumps(board.build(), cls=JSONEncoder, indent=1, sort_keys=True) + "\n"


def dashboards() -> dict[Path, str]:
    boards = [
        ("traffic", "traffic and lag", traffic(), {}),
        ("quality", "quality", quality(), _WINDOW | {"sample": ["all", "audit"]}),
        ("rollout", "rollout", rollout(), {}),
        ("learner", "learner", learner(), {}),
        ("drift", "IDF and drift", drift(), _WINDOW),
    ]
    return {FOLDER / f"{board[0]}.json": render(*board) for board in boards}


if __name__ == "__main__":
    for path, text in dashboards().items():
        path.write_text(text, "utf-8")
