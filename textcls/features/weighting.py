"""The six weightings: a local part, a global part, and a norm for each zone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from textcls.config import Config
from textcls.features.rows import TermRows, Vectors
from textcls.features.statistics import Statistics, tally
from textcls.features.views import LEAD, TAIL, ZONE
from textcls.kernels.arrays import F32, I64, U8, U32, Bool, require
from textcls.kernels.compiling import kernel
from textcls.kernels.lanes import AHEAD, prefetch

_RAW, _LOGARITHM, _PRESENCE = range(3)
_LOGARITHMS = np.log1p(np.arange(256)).astype(np.float32)


def global_kind(config: Config) -> Literal["none", "idf", "iwf"]:
    return "none" if config.weighting == "tf" else "iwf" if config.weighting == "tfiwf" else "idf"


def gather_statistics(
    config: Config, rows: TermRows, terms: int, keep: Bool | None = None
) -> Statistics:
    return tally(rows, terms, occurrences=global_kind(config) == "iwf", keep=keep)


def global_weights(config: Config, statistics: Statistics) -> F32:
    """Return each term's IDF, or what the weighting uses in its place."""
    total, counts, kind = statistics.total, statistics.counts, global_kind(config)
    if kind == "none":
        return np.ones(len(counts), np.float32)
    if config.smooth:
        weights = np.log((total + 1) / (counts + 1)) + 1
    else:
        weights = np.log(max(total, 1e-9) / np.where(counts > 0, counts, 1))
    return np.asarray(weights**2 if kind == "iwf" else weights, np.float32)


@dataclass(frozen=True)
class Weighting:
    terms: int
    scale: F32  # the factors that belong to a term; empty if they are all off
    local: int
    normalise: bool
    zone_starts: tuple[int, int]
    zone_weights: tuple[float, float, float]

    @classmethod
    def of(cls, config: Config, sources: U8, scale: F32) -> Weighting:
        zones, terms = sources // ZONE, config.terms
        require(scale.shape in ((0,), sources.shape) and (zones[1:] >= zones[:-1]).all(), "zones")
        weights = np.array(
            [1, terms.lead_weight * bool(terms.lead), terms.tail_weight * bool(terms.tail)]
        )
        body, lead, tail = (weights / np.linalg.norm(weights)).tolist()
        logarithm = config.weighting == "itc" or config.factors.entropy
        return cls(
            len(sources),
            scale,
            _PRESENCE if config.weighting == "idf" else _LOGARITHM if logarithm else _RAW,
            config.normalise or config.weighting in ("tfc", "itc"),
            (int(np.searchsorted(zones, LEAD)), int(np.searchsorted(zones, TAIL))),
            (body, lead, tail),
        )

    def __call__(self, rows: TermRows, idf: F32) -> Vectors:
        if idf.shape != (self.terms,) or idf.dtype != np.float32:
            raise ValueError(f"the IDF must be {self.terms} float32 values")
        zones = self.normalise, self.zone_starts, self.zone_weights
        values = _weigh(rows.offsets, rows.ids, rows.counts, idf, self.scale, self.local, *zones)
        return Vectors(rows.offsets, rows.ids, values, self.terms)


@kernel
def _weigh(
    offsets: I64,
    ids: U32,
    counts: F32,
    idf: F32,
    scale: F32,
    local: int,
    normalise: bool,
    zone_starts: tuple[int, int],
    zone_weights: tuple[float, float, float],
) -> F32:
    values = np.empty(len(ids), np.float32)
    for i in range(len(ids)):
        prefetch(idf, ids[min(i + AHEAD, len(ids) - 1)])
        value = counts[i]
        if local == _LOGARITHM:
            whole = np.uint8(min(value, np.float32(255)))
            value = (
                _LOGARITHMS[whole] if np.float32(whole) == value else np.log(value + np.float32(1))
            )
        elif local == _PRESENCE:
            value = np.float32(1)
        values[i] = value * idf[ids[i]]
    for i in range(len(ids) if len(scale) else 0):
        prefetch(scale, ids[min(i + AHEAD, len(ids) - 1)])
        values[i] *= scale[ids[i]]
    _scale_zones(offsets, ids, values, normalise, *zone_starts, *zone_weights)
    return values


@kernel
def _scale_zones(
    offsets: I64,
    ids: U32,
    values: F32,
    normalise: bool,
    lead_start: int,
    tail_start: int,
    body: float,
    lead: float,
    tail: float,
) -> None:
    lead_id, tail_id = np.uint32(lead_start), np.uint32(tail_start)
    for document in range(len(offsets) - 1):
        entries = range(np.uint64(offsets[document]), np.uint64(offsets[document + 1]))
        of_body, of_lead, of_tail = body, lead, tail
        if normalise:
            in_body = in_lead = in_tail = np.float32(1e-30)
            for i in entries:
                square, nothing = values[i] * values[i], np.float32(0)
                in_body += square if ids[i] < lead_id else nothing
                in_lead += square if (lead_id <= ids[i]) & (ids[i] < tail_id) else nothing
                in_tail += square if ids[i] >= tail_id else nothing
            of_body, of_lead = body / np.sqrt(in_body), lead / np.sqrt(in_lead)
            of_tail = tail / np.sqrt(in_tail)
        first, second, third = np.float32(of_body), np.float32(of_lead), np.float32(of_tail)
        for i in entries:
            values[i] *= first if ids[i] < lead_id else second if ids[i] < tail_id else third
