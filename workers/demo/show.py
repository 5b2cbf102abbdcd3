"""The demo's script: train two models, stream, and swap the first for the second midway."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack

from rich.console import Console
from rich.live import Live

from textcls.documents import Document
from textcls.errors import InputError, TextclsError
from textcls.model.fitted import Model
from textcls.model.idf_guard import guarded_idf
from textcls.training import train
from workers.demo.pipeline import Pipeline
from workers.demo.screen import ModelView, Scene, draw, headline
from workers.demo.traffic import Traffic
from workers.monitor.quality import measure_quality
from workers.store.connection import reaching
from workers.store.windows import Windows

_LEAST_ROWS = 20
_MOST_HELD_OUT = 20_000
_PATIENCE_SECONDS = 180
_FRAME_SECONDS = 0.25


def split(documents: Sequence[Document]) -> tuple[list[Document], list[Document], list[Document]]:
    """Return a tenth of the training rows, with some of each class; all of them; and the rest."""
    if len(documents) < _LEAST_ROWS:
        raise InputError(f"the demo needs {_LEAST_ROWS} labelled rows, and has {len(documents)}")
    rows = random.Random(0).sample(documents, len(documents))
    cut = min(len(rows) // 4, _MOST_HELD_OUT)
    held_out, training = rows[:cut], rows[cut:]
    sizes, taken = Counter(row.label for row in training), Counter[object]()
    few = []
    for row in training:
        if taken[row.label] < max(sizes[row.label] // 10, 3):
            taken[row.label] += 1
            few.append(row)
    return few, training, held_out


class Show:
    def __init__(self, console: Console, cleanup: ExitStack, pipeline: Pipeline) -> None:
        self._console, self._cleanup, self._pipeline = console, cleanup, pipeline
        self._windows = Windows(pipeline.registry.redis, pipeline.names.namespace)

    def run(self, documents: Sequence[Document], seconds: float, rate: float) -> None:
        few, training, held_out = split(documents)
        self._console.print(f" Using {self._pipeline.describe_servers()}")
        first = self._train(few)
        self._pipeline.registry.publish(first)
        # Compiles the monitor's kernels once, here, so that it doesn't stall on them later.
        guarded_idf(first, first.tally(first.sample))
        console_url = self._pipeline.start_services()
        second = self._train(training)
        with self._console.status("Starting the worker and the monitor"):
            traffic = Traffic(self._cleanup, self._pipeline, held_out)
            self._wait_for_first_verdict(traffic)
        self._console.print(
            f" Streaming {len(held_out):,} held-out documents in a loop, paced by --rate"
        )
        views = [
            ModelView(first.version, len(few), "magenta"),
            ModelView(second.version, len(training), "cyan"),
        ]
        classes = [c for c, _ in Counter(str(d.label) for d in held_out).most_common()]
        scene = Scene(views, classes, console_url)
        if not self._console.is_terminal:
            self._console.print(f" Console: {scene.console_url}")
        self._stream(scene, traffic, second, seconds, rate)

    def _train(self, documents: Sequence[Document]) -> Model:
        with self._console.status(f"Training on {len(documents):,} rows (a first run compiles)"):
            model = train(documents, preset="fast")
        self._console.print(f" Trained model {model.version} on {len(documents):,} rows")
        return model

    def _wait_for_first_verdict(self, traffic: Traffic) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        traffic.send_until(1)
        with reaching(self._pipeline.registry.redis):
            while not (traffic.labelled and self._windows.labelled()):
                self._pipeline.check()
                traffic.receive(_FRAME_SECONDS)
                if time.monotonic() > deadline:
                    raise TextclsError(f"no document was labelled in {_PATIENCE_SECONDS} s")

    def _stream(
        self, scene: Scene, traffic: Traffic, second: Model, seconds: float, rate: float
    ) -> None:
        console, started = self._console, time.monotonic()
        published = swapped = None
        drawn = 0.0
        with Live(console=console, auto_refresh=False) as live:
            # On a slow machine it runs over, until the second model has figures to show.
            while (now := time.monotonic() - started) < seconds or not scene.is_complete():
                if now > seconds + _PATIENCE_SECONDS:
                    raise TextclsError("the second model labelled nothing")
                self._pipeline.check()
                traffic.send_until(int(now * rate) + 1)
                traffic.receive(_FRAME_SECONDS)
                self._update(scene, traffic)
                if published is None:
                    scene.note = f"A better model is published in {seconds / 2 - now:.0f} s"
                    if now >= seconds / 2:
                        self._pipeline.registry.publish(second)
                        published, scene.note = time.monotonic(), f"Published {second.version}"
                elif not swapped and scene.serving == second.version:
                    swapped = time.monotonic()
                    scene.note = (
                        f"Swapped with no restart: {second.version}'s first label came "
                        f"{swapped - published:.1f} s after publishing"
                    )
                live.update(draw(scene, console.height), refresh=True)
                if not console.is_terminal and now // 2 > drawn // 2:
                    console.print(f" {now:3.0f} s ", headline(scene))
                drawn = now
        if not console.is_terminal:
            console.line()

    def _update(self, scene: Scene, traffic: Traffic) -> None:
        scene.rate, scene.labelled = traffic.rate, traffic.labelled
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
