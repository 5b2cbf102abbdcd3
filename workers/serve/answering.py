"""From requests' bodies to their replies.

Scoring one headline costs nearly as much as scoring dozens, so the small requests that have
arrived are scored together, on the event loop. None waits for company: batches grow only with the
load. Large requests take turns on another thread, and hold up no small one.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from textcls.errors import TextclsError
from textcls.labels.message import encode_label
from workers.scoring.answers import Scorer
from workers.serve.bodies import Body, BodyReader
from workers.serve.models import Models
from workers.serve.outbox import Outbox
from workers.serve.settings import ServeSettings

# About a millisecond's work.
_SMALL_BYTES = 16 * 2**10
_ENOUGH = 64
MOST_LARGE_WAITING = 32


class BusyError(TextclsError):
    """The same request may succeed later."""


class _Lane:
    """All that one thread needs to answer."""

    def __init__(self, settings: ServeSettings, models: Models, outbox: Outbox | None) -> None:
        self.counts: Counter[str] = Counter()
        self.read = BodyReader(settings.fields, settings.http.max_documents).read
        self._scorer, self._models, self._outbox = Scorer(settings.labelling), models, outbox

    def answer(self, bodies: Sequence[Body]) -> list[bytes]:
        documents = [document for body in bodies for document in body.documents]
        labels: list[bytes] = []
        if documents:
            followers = self._models.followers.items()
            tasks = {name: now for name, follower in followers if (now := follower.current())}
            ids = [str(document.id).encode() for document in documents]
            answers = self._scorer.answer(documents, ids, tasks)
            labels = list(map(encode_label, answers.messages))
            self.counts.update(answers.outcomes())
            if self._outbox:
                self.counts.update(self._outbox.add(answers, labels))
        rest = iter(labels)
        return [body.reply([*islice(rest, len(body.documents))]) for body in bodies]


class Answerer:
    def __init__(self, settings: ServeSettings, models: Models, outbox: Outbox | None) -> None:
        self._models = models
        self._small, self._large = _Lane(settings, models, outbox), _Lane(settings, models, outbox)
        self._gathered: dict[asyncio.Future[bytes], Body] = {}
        self._thread = ThreadPoolExecutor(1, "large requests")
        self._large_waiting = 0

    def counts(self) -> Counter[str]:
        """Of outcomes, reasons to abstain and reviews."""
        return self._small.counts.copy() + self._large.counts.copy()

    async def answer(self, body: bytes) -> bytes:
        if not self._models.is_loaded:
            raise BusyError("no model is loaded yet: see /readyz")
        loop = asyncio.get_running_loop()
        if len(body) <= _SMALL_BYTES:
            reply: asyncio.Future[bytes] = loop.create_future()
            self._gathered[reply] = self._small.read(body)
            if len(self._gathered) == 1:
                loop.call_soon(self._gather, 1)
            return await reply
        if self._large_waiting >= MOST_LARGE_WAITING:
            raise BusyError(f"{MOST_LARGE_WAITING} large requests are waiting already")
        self._large_waiting += 1
        try:
            return await loop.run_in_executor(self._thread, self._answer_large, body)
        finally:
            self._large_waiting -= 1

    def _answer_large(self, body: bytes) -> bytes:
        return self._large.answer([self._large.read(body)])[0]

    def _gather(self, before: int) -> None:
        """Give the loop another turn for as long as each brings more requests."""
        if before < (now := len(self._gathered)) < _ENOUGH:
            asyncio.get_running_loop().call_soon(self._gather, now)
        else:
            self._answer_gathered()

    def _answer_gathered(self) -> None:
        waiting = {reply: body for reply, body in self._gathered.items() if not reply.cancelled()}
        self._gathered = {}
        try:
            answers = self._small.answer([*waiting.values()])
        except Exception as error:
            for reply in waiting:
                reply.set_exception(error)
        else:
            for reply, answer in zip(waiting, answers, strict=True):
                reply.set_result(answer)
