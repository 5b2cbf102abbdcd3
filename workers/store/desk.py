"""What the review desks of all monitors share for one task: leases, skips and unsent answers.

An item is known here by a hash of its id. No document's text is stored.
"""

from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple, cast

import msgspec
from redis.client import Pipeline

from workers.store.connection import reaching, transact
from workers.store.registry import Registry

HAND = 3  # items that a page holds, so that the next one shows at once
LEASE_SECONDS = 120
UNDO_SECONDS = 5  # for which an answer waits before it is sent
_RESEND_SECONDS = 10
_REMEMBERED_SECONDS = 7 * 86_400  # Kafka's default retention
_NOBODY = ""  # holds an item that was answered a moment ago


class Seat(NamedTuple):
    """One open page. Several may share a login."""

    editor: str
    page: str

    def __str__(self) -> str:
        return f"{self.page} {self.editor}"


class Answer(msgspec.Struct, frozen=True):
    item: str
    receipt: str  # chosen by the page, which repeats an answer until it is in Kafka
    key: str
    feedback: str
    due: float = 0.0
    tried: bool = False  # so it may be in Kafka, and can't be taken back


class Skip(NamedTuple):
    item: str


class Undo(NamedTuple):
    item: str
    receipt: str  # of what it takes back


class Hand(NamedTuple):
    items: list[str]
    answered: set[str]  # of those that were looked at
    waiting: int  # for this editor, with the hand


class _Lease(msgspec.Struct, frozen=True, array_like=True):
    holder: str
    until: float


class DeskStore:
    def __init__(self, registry: Registry) -> None:
        self._registry, self._redis = registry, registry.redis
        self._leases, self._outbox, self._answered, self._receipts, self._turn = (
            registry.key("desk", name)
            for name in ("leases", "outbox", "answered", "receipts", "turn")
        )

    def record(self, seat: Seat, actions: Sequence[Answer | Skip | Undo]) -> set[str]:
        """Apply actions in order; a repeat changes nothing. Return the receipts not yet sent."""

        def apply(writes: Pipeline) -> set[str]:
            now, outbox = self._registry.now(), self._read(self._outbox, Answer)
            leases = self._read(self._leases, _Lease)
            receipts = [action.receipt for action in actions if isinstance(action, Answer)]
            seen = self._among(self._receipts, receipts)
            for action in actions:
                item = action.item
                match action:
                    case Answer(receipt=receipt) if receipt not in seen:
                        outbox[item] = msgspec.structs.replace(action, due=now + UNDO_SECONDS)
                        writes.hset(self._outbox, item, _encode(outbox[item]))
                        _remember(writes, self._receipts, receipt, now)
                        _remember(writes, self._answered, item, now)
                        self._lease(writes, item, _NOBODY, now)
                    case Skip():
                        _remember(writes, self._skipped(seat), item, now)
                        if item in leases and leases[item].holder == str(seat):
                            writes.hdel(self._leases, item)
                    case Undo(receipt=receipt):
                        # The answer may still be on its way here, from another tab.
                        _remember(writes, self._receipts, receipt, now)
                        if (
                            (held := outbox.get(item))
                            and held.receipt == receipt
                            and not held.tried
                        ):
                            del outbox[item]
                            writes.hdel(self._outbox, item)
                            writes.zrem(self._answered, item)
                        writes.zrem(self._skipped(seat), item)
                        self._lease(writes, item, str(seat), now)
            return {answer.receipt for answer in outbox.values()}

        return transact(self._redis, [self._outbox, self._receipts], apply)

    def deal(self, seat: Seat, keep: Sequence[str], lanes: Sequence[Sequence[str]]) -> Hand:
        """Renew what the seat may keep, and fill its hand from the head of each lane in turn."""

        def apply(writes: Pipeline) -> Hand:
            now, me = self._registry.now(), str(seat)
            holders = {}
            for item, lease in self._read(self._leases, _Lease).items():
                if lease.until > now:
                    holders[item] = lease.holder
                else:
                    writes.hdel(self._leases, item)
            hand = [item for item in keep if holders.get(item, me) == me]
            answered = self._among(self._answered, keep)
            closed = {*keep, *self._members(self._skipped(seat))}
            offered = [[item for item in lane if item not in closed] for lane in lanes]
            # After a reload the page knows nothing of what it held.
            held = [item for lane in offered for item in lane if holders.get(item) == me]
            answered |= self._among(self._answered, held)
            hand += [item for item in held if item not in answered]
            free = [deque(item for item in lane if item not in holders) for lane in offered]
            turn = int(self._redis.get(self._turn) or 0)
            while len(hand) < HAND and any(free):
                item = (free[turn % len(free)] or next(filter(None, free))).popleft()
                if self._among(self._answered, [item]):
                    answered.add(item)
                else:
                    hand.append(item)
                    turn += 1
            for item in hand:
                self._lease(writes, item, me, now)
            writes.set(self._turn, turn, ex=_REMEMBERED_SECONDS)
            return Hand(hand, answered, len(hand) + sum(map(len, free)))

        return transact(self._redis, [self._leases], apply)

    def has_unsent(self) -> bool:
        with reaching(self._redis):
            return bool(self._redis.exists(self._outbox))

    def due(self) -> list[Answer]:
        """Return the answers that should be in Kafka by now."""
        with reaching(self._redis):
            waiting = self._read(self._outbox, Answer).values()
        now = self._registry.now()
        return [answer for answer in waiting if answer.due <= now]

    def claim(self) -> list[Answer]:
        """Take the answers that are due. Any that is not confirmed soon is due again."""

        def apply(writes: Pipeline) -> list[Answer]:
            answers, again = self.due(), self._registry.now() + _RESEND_SECONDS
            for answer in answers:
                claimed = msgspec.structs.replace(answer, due=again, tried=True)
                writes.hset(self._outbox, answer.item, _encode(claimed))
            return answers

        return transact(self._redis, [self._outbox], apply)

    def confirm(self, sent: Collection[Answer]) -> None:
        """Forget answers that Kafka has, but none that was given in their place meanwhile."""
        receipts = {answer.receipt for answer in sent}

        def apply(writes: Pipeline) -> None:
            for item, answer in self._read(self._outbox, Answer).items():
                if answer.receipt in receipts:
                    writes.hdel(self._outbox, item)

        transact(self._redis, [self._outbox], apply)

    def _skipped(self, seat: Seat) -> str:
        return self._registry.key("desk", "skipped", seat.editor)

    def _lease(self, writes: Pipeline, item: str, holder: str, now: float) -> None:
        writes.hset(self._leases, item, _encode(_Lease(holder, now + LEASE_SECONDS)))

    def _read[T](self, key: str, kind: type[T]) -> dict[str, T]:
        fields = cast("dict[bytes, bytes]", self._redis.hgetall(key))
        return {name.decode(): msgspec.json.decode(v, type=kind) for name, v in fields.items()}

    def _members(self, key: str) -> list[str]:
        return [member.decode() for member in cast("list[bytes]", self._redis.zrange(key, 0, -1))]

    def _among(self, key: str, members: Sequence[str]) -> set[str]:
        times = self._redis.zmscore(key, list(members)) if members else []
        return {member for member, at in zip(members, times, strict=True) if at is not None}


def _remember(writes: Pipeline, key: str, member: str, now: float) -> None:
    writes.zadd(key, {member: now})
    writes.zremrangebyscore(key, 0, now - _REMEMBERED_SECONDS)
    writes.expire(key, _REMEMBERED_SECONDS)


def _encode(value: msgspec.Struct) -> str:
    return msgspec.json.encode(value).decode()
