"""`textcls demo`"""

import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from textcls.inputs.labelled import read_labelled
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import console, plain_warnings
from workers.demo.pipeline import DemoKafka, DemoRedis, Pipeline
from workers.demo.show import Show

SAMPLE = Path(__file__).parents[1] / "demo" / "sample_news.jsonl"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def demo(
    options: ReadOptions,
    kafka: DemoKafka,
    redis: DemoRedis,
    data: Annotated[
        Path | None, typer.Option(help="Labelled documents, in place of the sample corpus.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=1, help="How long to stream.")] = 90,
    rate: Annotated[float, typer.Option(min=1, help="Documents to send a second.")] = 3000,
    namespace: Annotated[
        str, typer.Option(envvar="TEXTCLS_NAMESPACE", help="Start of the demo's own namespace.")
    ] = "textcls",
) -> None:
    """Train on a few rows, stream documents, and watch the model improve from feedback.

    On servers that you name, the demo works in a new namespace, and removes it afterwards.
    """
    screen = console()
    screen.width = min(screen.width, 100)
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), plain_warnings(), ExitStack() as cleanup:
        try:
            documents = read_labelled(data, options) if data else read_labelled(SAMPLE)
            source = "rows" if data else "model-written news items (--data takes your own)"
            screen.print(f" textcls demo on {len(documents):,} {source}", style="bold")
            pipeline = Pipeline(cleanup, namespace, kafka, redis)
            Show(screen, cleanup, pipeline).run(documents, seconds, rate)
        finally:
            # A second Ctrl-C must not cut the clean-up short.
            for number in _STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
    screen.print(" Stopped, and cleaned up.")
