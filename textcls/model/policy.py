"""From probabilities to the labels that are given."""

from typing import NamedTuple

import numpy as np

from textcls.kernels.arrays import F32, I32, I64, U8, Bool
from textcls.kernels.compiling import kernel
from textcls.model.hierarchy import TOP, Hierarchy
from textcls.model.predictions import Abstention

NEVER = 2.0  # a threshold that no confidence reaches
_LOW_CONFIDENCE, _FORBIDDEN = int(Abstention.LOW_CONFIDENCE), int(Abstention.FORBIDDEN)
_NO_RULES, _NO_BOOSTS = np.zeros((0, 0), np.int32), np.zeros(0, np.float32)


class Choice(NamedTuple):
    best: I64
    confidence: F32
    given: Bool | None  # each label that applies, where there may be several


class Policy(NamedTuple):
    hierarchy: Hierarchy
    thresholds: F32  # the least confidence at which each label is given
    boosts: F32 | None = None  # what each class's probability counts for, where only one can win

    def choose(self, probabilities: F32, abstention: U8, ruled: I32 | None = None) -> Choice:
        """Amend `abstention`, and leave in `ruled` only the rules that decided something."""
        likelihoods, parents = self.hierarchy.likelihoods(probabilities), self.hierarchy.parents
        rules = _NO_RULES if ruled is None else ruled
        if not self.hierarchy.exclusive:
            upward = self.hierarchy.upward
            return Choice(
                *_choose_each(likelihoods, self.thresholds, parents, upward, rules, abstention)
            )
        boosts = _NO_BOOSTS if self.boosts is None else self.boosts
        chosen = _choose_one(
            probabilities, likelihoods, self.thresholds, boosts, parents, rules, abstention
        )
        return Choice(*chosen, None)

    def flags(self, probabilities: F32) -> Bool:
        """Flag the labels that documents with these probabilities are given."""
        abstention = np.zeros(len(probabilities), np.uint8)
        best, _, given = self.choose(probabilities, abstention)
        if given is None:
            given = np.equal.outer(np.where(abstention, -1, best), np.arange(len(self.thresholds)))
        return given


@kernel
def _choose_one(
    probabilities: F32,
    likelihoods: F32,
    thresholds: F32,
    boosts: F32,
    parents: I64,
    ruled: I32,
    abstention: U8,
) -> tuple[I64, F32]:
    best, confidence = np.empty(len(abstention), np.int64), np.empty(len(abstention), np.float32)
    for row in range(len(best)):
        label = free = 0  # the class that wins, and the one that would without rules
        highest = free_highest = np.float32(-1)
        for other in range(probabilities.shape[1]):
            score = probabilities[row, other] * (boosts[other] if len(boosts) else np.float32(1))
            free, free_highest = other if score > free_highest else free, max(score, free_highest)
            if len(ruled) and ruled[row, other] >= 0 and score > highest:
                label, highest = other, score
        label, forced = label if highest >= 0 else free, TOP
        if len(ruled):
            for other in range(len(parents)):
                is_likelier = forced == TOP or likelihoods[row, other] > likelihoods[row, forced]
                forced = other if ruled[row, other] > 0 and is_likelier else forced
            decisive = free if forced == TOP else forced
            keyword = ruled[row, decisive]
            ruled[row] = 0
            ruled[row, decisive] = keyword
            if highest < 0 and not abstention[row]:
                abstention[row] = _FORBIDDEN
        node = label
        while node != TOP and likelihoods[row, node] < thresholds[node]:
            node = parents[node]
        if forced != TOP:
            node, abstention[row] = forced, 0
        elif node == TOP:
            node, abstention[row] = label, abstention[row] or _LOW_CONFIDENCE
        best[row], confidence[row] = node, likelihoods[row, node]
    return best, confidence


@kernel
def _choose_each(
    likelihoods: F32, thresholds: F32, parents: I64, upward: I64, ruled: I32, abstention: U8
) -> tuple[I64, F32, Bool]:
    best, confidence = np.empty(len(abstention), np.int64), np.empty(len(abstention), np.float32)
    given, implied = np.empty(likelihoods.shape, np.bool_), np.zeros(len(parents), np.bool_)
    for row in range(len(best)):
        for label in range(len(parents)):
            given[row, label] = likelihoods[row, label] >= thresholds[label]
        if len(ruled):
            if abstention[row] and ruled[row].max() > 0:  # only the rules can be trusted here
                abstention[row], given[row] = 0, False
            for label in range(len(parents)):
                if ruled[row, label] < 0 and not given[row, label]:
                    ruled[row, label] = 0
                elif ruled[row, label]:
                    given[row, label] = ruled[row, label] > 0
        # A parent goes without saying beside its child, and does not stand in for a forbidden one.
        for label in upward:
            is_settled = given[row, label] or (len(ruled) and ruled[row, label] < 0)
            implied[parents[label]] |= implied[label] or is_settled
        for label in upward:
            parent = parents[label]
            is_forced = len(ruled) and ruled[row, parent] > 0
            given[row, parent] &= is_forced or not implied[parent]
        for label in upward:
            implied[parents[label]] = False
        leader, highest = 0, np.float32(-1)
        for label in range(len(parents)):
            score = likelihoods[row, label] + np.float32(2) * given[row, label]
            leader, highest = label if score > highest else leader, max(score, highest)
        best[row], confidence[row] = leader, likelihoods[row, leader]
    return best, confidence, given
