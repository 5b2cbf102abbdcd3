"""The demo's script: train a model on a few rows, stream, and let the learner improve it."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack

import msgspec
from rich.console import Console
from rich.live import Live

from textcls.documents import Document, label_set
from textcls.errors import InputError, TextclsError
from textcls.model.fitted import Model
from textcls.model.idf_guard import guarded_idf
from textcls.terminal.printing import printable
from textcls.training import train
from workers.demo.pipeline import Pipeline
from workers.demo.screen import ModelView, Scene, draw, headline
from workers.demo.traffic import Traffic, body
from workers.monitor.quality import measure_quality
from workers.store.connection import reaching
from workers.store.learning import Learning, LearningStore
from workers.store.windows import Windows

_LEAST_ROWS = 20
_MOST_ROWS = 80_000
_AUDIT_ITEMS_A_SECOND, _VERDICTS_A_SECOND, _VERDICTS_TO_WIN = 100, 10, 300
_PATIENCE_SECONDS = 300
_FRAME_SECONDS = 0.25


def split(documents: Sequence[Document]) -> tuple[list[Document], list[Document], list[Document]]:
    """Return a few rows of each class to start from; those that editors judge; and a quarter."""
    if len(documents) < _LEAST_ROWS:
        raise InputError(f"the demo needs {_LEAST_ROWS} labelled rows, and has {len(documents)}")
    rows = random.Random(0).sample(documents, min(len(documents), _MOST_ROWS))
    held_out, training = rows[: len(rows) // 4], rows[len(rows) // 4 :]
    one_in = max(15, len(training) // 100)
    sizes, taken = Counter(row.label for row in training), Counter[object]()
    few: list[Document] = []
    pool: list[Document] = []
    for row in training:
        taken[row.label] += 1
        (few if taken[row.label] <= max(sizes[row.label] // one_in, 3) else pool).append(row)
    return few, pool, held_out


class Show:
    def __init__(self, console: Console, cleanup: ExitStack, pipeline: Pipeline) -> None:
        self._console, self._cleanup, self._pipeline = console, cleanup, pipeline
        self._windows = Windows(pipeline.registry.redis, pipeline.names.namespace)

    def run(self, documents: Sequence[Document], seconds: float, rate: float) -> None:
        few, pool, held_out = split(documents)
        self._console.print(f" Using {self._pipeline.describe_servers()}")
        first = self._train(few)
        self._pipeline.registry.publish(first)
        # Compiles the monitor's kernels once, here, so that it doesn't stall on them later.
        guarded_idf(first, first.tally(first.sample))
        first_file = msgspec.json.Encoder().encode_lines(map(body, few))
        audit_rate = min(_AUDIT_ITEMS_A_SECOND / rate, 1)
        console_url, desk_link = self._pipeline.start_services(first_file, audit_rate)
        with self._console.status("Starting the worker, the monitor and the learner"):
            traffic = Traffic(self._cleanup, self._pipeline, pool, held_out)
            self._wait_for_first_label(traffic)
        self._console.print(
            f" Streaming {len(pool):,} documents for a simulated editor, and {len(held_out):,} "
            "held out to measure on, in a loop"
        )
        sizes = Counter(label for document in held_out for label in label_set(document.label))
        classes = [label for label, _ in sizes.most_common()]
        scene = Scene(
            [ModelView(first.version, len(few), "magenta")], classes, console_url, desk_link
        )
        if not self._console.is_terminal:
            self._console.print(f" Console: {console_url}\n Desk: {desk_link}", soft_wrap=True)
        self._stream(scene, traffic, seconds, rate)

    def _train(self, documents: Sequence[Document]) -> Model:
        with self._console.status(f"Training on {len(documents):,} rows (a first run compiles)"):
            model = train(documents, preset="fast")
        self._console.print(f" Trained model {model.version} on {len(documents):,} rows")
        return model

    def _wait_for_first_label(self, traffic: Traffic) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        traffic.send_until(1)
        with reaching(self._pipeline.registry.redis):
            while not (traffic.labelled and self._windows.labelled()):
                self._pipeline.check()
                traffic.receive(_FRAME_SECONDS)
                if time.monotonic() > deadline:
                    raise TextclsError(f"no document was labelled in {_PATIENCE_SECONDS} s")

    def _stream(self, scene: Scene, traffic: Traffic, seconds: float, rate: float) -> None:
        console, started, drawn = self._console, time.monotonic(), 0.0
        pace = max(_VERDICTS_A_SECOND, _VERDICTS_TO_WIN / seconds)
        with Live(console=console, auto_refresh=False) as live:
            # On a slow machine it runs over, until a promoted model has figures to show.
            while (now := time.monotonic() - started) < seconds + _PATIENCE_SECONDS * (
                not scene.is_complete()
            ):
                self._pipeline.check()
                traffic.send_until(int(now * rate) + 1)
                traffic.editor.answer_until(int(now * pace))
                traffic.receive(_FRAME_SECONDS)
                self._follow_the_learner(scene)
                self._update(scene, traffic)
                live.update(draw(scene, console.height), refresh=True)
                if not console.is_terminal and now // 2 > drawn // 2:
                    console.print(f" {now:3.0f} s ", headline(scene))
                drawn = now
        if not console.is_terminal:
            console.line()

    def _follow_the_learner(self, scene: Scene) -> None:
        registry = self._pipeline.registry
        state, deployment = (
            LearningStore(registry).read() or Learning(),
            registry.require_deployment(),
        )
        scene.note = printable(f"Learner: {state.problem or state.activity}")
        if (active := deployment.active) != scene.models[-1].version:
            scene.models[1:] = [ModelView(active, deployment.models[active].documents, "cyan")]
        if won := next((each for each in state.decisions if each.action == "promoted"), None):
            evidence = won.evidence
            scene.promotion = (
                f"Promoted {won.candidate}: of {evidence.verdicts:,} audit verdicts "
                f"it won {evidence.wins:,} and lost {evidence.losses:,}"
            )

    def _update(self, scene: Scene, traffic: Traffic) -> None:
        scene.rate, scene.labelled = traffic.rate, traffic.labelled
        scene.verdicts = traffic.editor.answered
        if latest := traffic.latest:
            others = [
                shown for shown in scene.recent[-20:] if shown.document is not latest.document
            ]
            scene.recent = [*others, latest]
            scene.serving, scene.epoch = latest.message.model, latest.message.idf_epoch or 0
        with reaching(self._pipeline.registry.redis):
            cells = self._windows.read("5m", self._pipeline.registry.now())
        quality = measure_quality(cells, lambda _: scene.classes)
        for view in scene.models:
            found = quality.get((view.version, "all"))
            view.summary = found.summary if found else view.summary
