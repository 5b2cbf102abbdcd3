"""`textcls idf`"""

from typing import Annotated

import numpy as np
import typer

from textcls.kernels.arrays import F32, F64
from textcls.model.fitted import Model
from workers.commands.arguments import TaskStore
from workers.commands.tables import print_table, when
from workers.store.registry import Registry
from workers.store.stream import Stream

ModelOption = Annotated[
    str | None, typer.Option("--model", help="A version, or its start. [default: the active model]")
]


def show(
    store: TaskStore,
    prefix: ModelOption = None,
    epoch: Annotated[
        int | None, typer.Option(help="The epoch whose terms to list. [default: the one serving]")
    ] = None,
    top: Annotated[int, typer.Option(min=0, help="How many terms to list.")] = 15,
) -> None:
    """List a model's IDF epochs, and the terms that moved most since epoch 0."""
    registry = store.open_task()
    deployment = registry.require_deployment()
    version = deployment.find(prefix or deployment.active)
    stored, model = deployment.models[version], registry.load_model(version)
    shown = stored.epoch if epoch is None else epoch
    stored.require_epoch(shown)
    stream = Stream(registry, model).read()
    print(f"Model {version}: {stream.documents if stream else 0:,} stream documents counted.\n")
    mark = "serving" if stored.pinned is None else "pinned"
    rows = [
        (
            each.number,
            when(each.created_at),
            f"{each.documents:,}",
            f"{each.step:.0%}",
            f"{each.changed:.2%}",
            mark if each.number == stored.epoch else "",
        )
        for each in stored.epochs
    ]
    print_table(">Epoch|Made (UTC)|>Documents|>Step|>Worst class changed|State", rows)
    if refusal := stored.refusal:
        print()
        print_table("Last attempt (UTC)|Refused because", [(when(refusal.at), refusal.reason)])
    if shown and top:
        popularity = stream.statistics.counts if stream else np.zeros(len(model.idf))
        print()
        _print_moves(model, registry.load_idf(model, shown), shown, popularity, top)


def _print_moves(model: Model, idf: F32, epoch: int, popularity: F64, top: int) -> None:
    change = np.divide(idf - model.idf, model.idf, out=np.zeros_like(idf), where=model.idf != 0)
    # Many terms stop at the same limit; of those, the stream's commonest come first.
    order = np.lexsort((-popularity, -np.abs(change).round(3)))
    # One spelling can be several terms: a word, a pair of characters, a word of the lead.
    terms: dict[str, int] = {}
    for term in order[change[order] != 0]:
        terms.setdefault(model.term_names.spell(int(term)), int(term))
        if len(terms) == top:
            break
    rows = [
        (name, f"{model.idf[term]:.2f}", f"{idf[term]:.2f}", f"{change[term]:+.1%}")
        for name, term in terms.items()
    ]
    print_table(f"Term|>IDF at epoch 0|>At epoch {epoch}|>Change", rows)


def pin(
    epoch: Annotated[int, typer.Argument(min=0, help="0 is the training statistics.")],
    store: TaskStore,
    prefix: ModelOption = None,
) -> None:
    """Serve one epoch, and publish no new one, until `textcls idf unpin`."""
    print(f"Model {_pin(store.open_task(), prefix, epoch)} is pinned to IDF epoch {epoch}.")


def unpin(store: TaskStore, prefix: ModelOption = None) -> None:
    """Serve the newest epoch, and follow the stream again."""
    print(f"Model {_pin(store.open_task(), prefix, None)} follows the stream's IDF.")


def _pin(registry: Registry, prefix: str | None, epoch: int | None) -> str:
    deployment = registry.require_deployment()
    version = deployment.find(prefix or deployment.active)
    registry.pin(version, epoch)
    return version


idf = {"show": show, "pin": pin, "unpin": unpin}
