"""Find a broken candidate without feedback, from how often it disagrees with the active model.

If the two disagree on a share d of documents, and the active model errs on e, the candidate errs on
at least d - e. So past d = 2e it is the worse one. But e is only the active model's own estimate:
hence a margin, and no judgement while that model drifts or where verdicts say otherwise.

Answers of several labels disagree only if they share none, which understates d for any such e.
"""

from collections.abc import Mapping
from math import sqrt

from msgspec.structs import replace

from workers.monitor.catalog import Baseline, Catalog
from workers.monitor.comparison import compare
from workers.monitor.drift import DRIFT_WINDOWS, LEAST_DOCUMENTS, drifts, past_limits
from workers.monitor.traffic import measure_traffic
from workers.store.deployment import Deployment
from workers.store.registry import Registry
from workers.store.rollouts import Disagreement, Evidence, Standing
from workers.store.windows import Agreement, Cell, Counts, Opinion, OpinionConfidenceSum, Remark

# The limit lies this share of the way from 2e to 100%. It is widest for an active model that
# believes itself nearly perfect, and stays within reach for a weak one.
_MARGIN = 0.2
_LEAST_VERDICTS = 10


def weigh(
    registry: Registry,
    catalog: Catalog,
    deployment: Deployment | None,
    windows: Mapping[str, Counts],
) -> Evidence | None:
    """Return the running rollout's paired verdicts and its disagreement, if one is running."""
    evidence = compare(registry, deployment)
    if not (evidence and deployment and deployment.rollout):
        return None
    # A command has to load the model for this, so it waits until there is something to judge.
    paired = any(Agreement(deployment.rollout, same) in windows["24h"] for same in (False, True))
    if not (paired and (baseline := catalog.baseline(deployment.active))):
        return evidence
    found = judge(windows, deployment.rollout, deployment.active, baseline, evidence)
    return replace(evidence, disagreement=found)


def judge(
    windows: Mapping[str, Counts], rollout: str, active: str, baseline: Baseline, verdicts: Evidence
) -> Disagreement | None:
    """Judge the shortest window with enough documents, so that drift that is over doesn't count."""
    for window in windows:
        cells = windows[window]
        differing = cells.get(Agreement(rollout, False), 0)
        documents = differing + cells.get(Agreement(rollout, True), 0)
        if documents >= LEAST_DOCUMENTS:
            break
    if not documents:
        return None
    # What it said of the canary's documents. The rest of a window may be from before the rollout.
    second: Counts = {cell: n for cell, n in cells.items() if _is_of_opinions(cell)}
    opinions = measure_traffic(second).get(active)
    error = _wilson(1 - baseline.accuracy, baseline.documents, 1)
    if opinions and opinions.labels:
        error = max(error, 1 - opinions.estimated_accuracy)
    share, limit = differing / documents, min(1.0, 2 * error + _MARGIN * (1 - 2 * error))

    standing: Standing = "broken"
    if documents < LEAST_DOCUMENTS:
        standing = "too few"
    elif _wilson(share, documents, -3) <= limit:
        standing = "plausible"
    elif _overrules(verdicts, share - 2 * error):
        standing = "overruled"
    elif (opinions and past_limits(opinions, baseline)) or any(
        drifts(measure_traffic(windows[name]).get(active), baseline)
        for name in {window, *DRIFT_WINDOWS}
    ):
        standing = "active drifts"
    return Disagreement(window, documents, share, limit, standing)


def _is_of_opinions(cell: Cell) -> bool:
    if isinstance(cell, Remark):
        return not cell.served
    return isinstance(cell, Opinion | OpinionConfidenceSum)


def _overrules(verdicts: Evidence, gap: float) -> bool:
    """Whether verdicts put the candidate nearer to level than to `gap` behind."""
    return verdicts.pairs >= _LEAST_VERDICTS and (verdicts.difference or 0) > -gap / 2


def _wilson(share: float, count: int, errors: float) -> float:
    """Move a share by so many standard errors. Wilson's form holds at 0 and 1 too.

    >>> _wilson(0.0, 19, 1)
    0.05
    """
    spread = errors * sqrt(count * share * (1 - share) + errors**2 / 4)
    return (count * share + errors**2 / 2 + spread) / (count + errors**2)
