"""Detection metrics: pure functions of arrays, pooled over any number of recordings.

An attack is a run of labelled steps, and an alarm a run of steps in alarm. A blind step, which
could not be scored, is a miss inside an attack and earns nothing outside one. A step whose label
is unknown counts neither way.

>>> outcome = Outcome(alarm=np.array([0, 0, 1, 1, 0, 1]), labels=np.array([0, 1, 1, 1, 0, 0]))
>>> metrics = measure([outcome], period=60)
>>> metrics.attacks_found, metrics.mean_delay, metrics.false_alarms, round(metrics.f1, 2)
(1, 60.0, 1, 0.67)
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plantwatch.arrays import Bools, Floats, Ints

THETA_P = 0.5
THETA_R = 0.01


@dataclass(frozen=True)
class Outcome:
    """What a detector said of one recording, and the truth: one entry for each step."""

    alarm: Bools
    labels: Bools
    blind: Bools | None = None
    unlabelled: Bools | None = None


@dataclass(frozen=True)
class Attack:
    """One attack, by its rows in the outcome that it belongs to."""

    outcome: int
    first: int
    end: int
    """The row after its last."""
    detected: int | None
    """Its first row in alarm."""
    covered: float
    """The share of its rows in alarm."""
    blind: float
    """The share of its rows that could not be scored."""


@dataclass(frozen=True)
class Metrics:
    """Shares run from 0 to 1 and times are seconds. What the data cannot tell is NaN."""

    attacks: int
    attacks_found: int
    mean_delay: float
    """Over the attacks that were found."""
    false_alarms: int
    """Alarms that overlap no attack."""
    false_alarms_per_day: float
    """For each day of scored normal time."""
    false_alarm_rate: float
    """The share of scored normal time in alarm."""
    precision: float
    recall: float
    f1: float
    point_adjusted_f1: float
    """With every step of a found attack counted as found. It flatters even random scores."""
    eta_precision: float
    eta_recall: float
    eta_f1: float
    batadal_s: float
    s_ttd: float
    s_clf: float
    steps: int
    blind_steps: int
    unlabelled_steps: int
    per_attack: list[Attack]


def runs(flags: Bools) -> tuple[Ints, Ints]:
    """The first row of each run of True, and the row after its last."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def measure(
    outcomes: Sequence[Outcome], period: float, theta_p: float = THETA_P, theta_r: float = THETA_R
) -> Metrics:
    """Every metric, from counts pooled over the outcomes. `period` is the seconds in a step."""
    blind = _joined(outcomes, "blind")
    unlabelled = _joined(outcomes, "unlabelled")
    offsets = np.cumsum([0, *(len(outcome.alarm) + 1 for outcome in outcomes)])
    known = ~unlabelled
    known[offsets[1:] - 1] = False
    alarm = _joined(outcomes, "alarm") & ~blind
    labels = _joined(outcomes, "labels") & known
    normal = known & ~labels & ~blind

    attacks = []
    for first, end in np.transpose(runs(labels)).tolist():
        number = int(np.searchsorted(offsets, first, "right")) - 1
        start, hits = first - int(offsets[number]), alarm[first:end]
        detected = start + int(hits.argmax()) if hits.any() else None
        shares = float(hits.mean()), float(blind[first:end].mean())
        attacks.append(Attack(number, start, start + end - first, detected, *shares))
    found = [(a.detected - a.first, a.end - a.first) for a in attacks if a.detected is not None]

    alarms = runs(alarm[~blind])  # an alarm stays open through blind steps, and is still one
    attacked, calm = (_within(flags[~blind], *alarms) > 0 for flags in (labels, normal))
    false_alarms = int((calm & ~attacked).sum())
    positives, negatives = int(labels.sum()), int(normal.sum())
    hit, wrong = int((alarm & labels).sum()), int((alarm & normal).sum())
    adjusted = sum(length for _, length in found)
    s_ttd = _ratio(sum(1 - delay / length for delay, length in found), len(attacks))
    s_clf = (_ratio(hit, positives) + 1 - _ratio(wrong, negatives)) / 2
    eta_precision, eta_recall = _etapr(alarm, labels, known, theta_p, theta_r)
    # With no normal step to be wrong on, any detector would look perfectly precise.
    if not (known & ~labels).any():
        eta_precision = unknown = math.nan
    else:
        unknown = 0.0
    eta_sum = eta_precision + eta_recall
    return Metrics(
        attacks=len(attacks),
        attacks_found=len(found),
        mean_delay=_ratio(sum(delay for delay, _ in found), len(found)) * period,
        false_alarms=false_alarms,
        false_alarms_per_day=_ratio(false_alarms, negatives * period / 86400),
        false_alarm_rate=_ratio(wrong, negatives),
        precision=_ratio(hit, hit + wrong) + unknown,
        recall=_ratio(hit, positives),
        f1=_f1(hit, wrong, positives) + unknown,
        point_adjusted_f1=_f1(adjusted, wrong, positives) + unknown,
        eta_precision=eta_precision,
        eta_recall=eta_recall,
        eta_f1=2 * eta_precision * eta_recall / eta_sum if eta_sum else 0.0,
        batadal_s=(s_ttd + s_clf) / 2,
        s_ttd=s_ttd,
        s_clf=s_clf,
        steps=len(alarm) - len(outcomes),
        blind_steps=int(blind.sum()),
        unlabelled_steps=int(unlabelled.sum()),
        per_attack=attacks,
    )


def _etapr(
    alarm: Bools, labels: Bools, known: Bools, theta_p: float, theta_r: float
) -> tuple[float, float]:
    """Enhanced time-aware precision and recall (Hwang et al., SAC 2022).

    Attacks covered less than `theta_r`, and alarms that lie in attacks less than `theta_p`, are
    dropped until nothing changes. A survivor with a share p scores (1 + p) / 2. Recall is the mean
    over attacks, and precision the mean over alarms weighted by the root of their length.
    """
    attacks, alarms = runs(labels), runs(alarm)
    if not len(attacks[0]):
        return math.nan, math.nan
    attack_lengths, alarm_lengths = attacks[1] - attacks[0], _within(known, *alarms)
    # Each overlap is a run of its own, so there are no more of them than attacks plus alarms.
    first, end = runs(alarm & labels)
    overlaps = (end - first).astype(float)
    attack_of = np.searchsorted(attacks[0], first, "right") - 1
    alarm_of = np.searchsorted(alarms[0], first, "right") - 1

    def shares(owners: Ints, lengths: Ints) -> Floats:
        return np.bincount(owners, overlaps, len(lengths)) / np.maximum(lengths, 1)

    while True:
        covered, inside = shares(attack_of, attack_lengths), shares(alarm_of, alarm_lengths)
        dropped = (overlaps > 0) & ((covered[attack_of] < theta_r) | (inside[alarm_of] < theta_p))
        if not dropped.any():
            break
        overlaps[dropped] = 0
    weights = np.sqrt(alarm_lengths)
    precision = ((inside > 0) * (1 + inside) / 2) @ weights / weights.sum() if weights.any() else 0
    return float(precision), float(np.mean((covered > 0) * (1 + covered) / 2))


def _joined(outcomes: Sequence[Outcome], name: str) -> Bools:
    """One field, end to end, with a False after each outcome so that no run spans two."""
    parts = [np.zeros(0, bool)]
    for outcome in outcomes:
        flags = getattr(outcome, name)
        if flags is not None and len(flags) != len(outcome.alarm):
            raise ValueError(f"{len(outcome.alarm)} steps, but {len(flags)} entries in {name}")
        parts += [np.zeros(len(outcome.alarm), bool) if flags is None else flags, np.zeros(1, bool)]
    return np.concatenate(parts).astype(bool)


def _within(flags: Bools, first: Ints, end: Ints) -> Ints:
    total = np.concatenate([[0], np.cumsum(flags)])
    counts: Ints = total[end] - total[first]
    return counts


def _f1(hit: int, wrong: int, positives: int) -> float:
    return 2 * hit / (hit + wrong + positives) if positives else math.nan


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
