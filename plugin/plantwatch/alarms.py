"""The plant score and its alarms, each with its suspects and explanation."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np

from plantwatch.arrays import Arrays, Bools, Floats, Ints, compiled
from plantwatch.blocks import Block
from plantwatch.detectors.contract import Kind, Scores
from plantwatch.durations import SECOND
from plantwatch.extremes import higher
from plantwatch.panel import Panel
from plantwatch.results import SUSPECTS, Alarm, Evidence, Results
from plantwatch.tracking import MOST_OPEN, Tracked, Wiring, best_row, follow, rank_tags

_OFF_DELAY = 15.0  # seconds below the clearing level before an alarm ends; at least two steps
_BRIDGED_GAP = 3600.0  # seconds; an alarm stays one alarm across a shorter gap
_WARM_UP = 32  # steps that an alarm is held after such a gap, while windows fill again
_SOON, _LONGEST_HOLD = 6, 32  # in off-delays
_EVIDENCE = 3
_BYSTANDER = 0.6  # blame for the other tags of a check, against 1 for the tag that it predicts
_HEADLINES = {
    "violation": "The plant's physics do not add up.",
    "unfamiliar": "The plant is outside anything seen in training, but no relation is broken.",
}


class Alarms:
    def __init__(self, panel: Panel, tags: Sequence[str], period: float) -> None:
        self._panel = panel
        self._tags = tags
        self._period = period
        # A relation over many steps passes slowly through zero when a disturbance turns round.
        off_delay = np.clip(panel.lookback * period, _OFF_DELAY, 2 * _OFF_DELAY)
        self._shortest_hold = max(2, math.ceil(off_delay / period))
        self._hold, self._ended = self._shortest_hold, -math.inf
        self._bridged = max(_BRIDGED_GAP, 10 * period) * SECOND
        self._gains = {name: 1 / panel.levels[name] for name in panel.voters}
        ends = np.cumsum([0, *map(len, self._gains.values())]).tolist()
        self._columns = dict(zip(self._gains, map(slice, ends, ends[1:]), strict=True))
        self._wiring = _wire(panel, tags)
        self._stated = np.flatnonzero([vote.stated for vote in panel.votes])
        self._state = Tracked.cold(len(panel.votes), len(tags))
        self._open: dict[int, Alarm] = {}

    def silence(self, checks: Collection[str]) -> None:
        """Take these checks, named as "check" or "detector/check", out of the vote."""
        for name in self._gains:
            off = [
                check.name in checks or f"{name}/{check.name}" in checks
                for check in self._panel.detectors[name].checks
            ]
            self._gains[name] = np.where(off, np.nan, 1 / self._panel.levels[name])

    def judge(self, block: Block, scores: dict[str, Scores], unsure: int) -> Results:
        """In the first `unsure` rows, a score that would alarm is left unknown instead."""
        rows = len(block)
        ended = self._cross_gap(int(block.times[0])) if block.restart else []
        plant, highest = np.empty(rows), 0.0
        plant.fill(np.nan)
        for name, gains in self._gains.items():
            highest = _raise_to_peak(plant, scores[name].score, gains)
        if unsure:
            plant[:unsure][plant[:unsure] >= 1] = np.nan
        alarm, suspects = np.zeros(rows, np.bool_), np.empty((rows, SUSPECTS), np.int64)
        suspects.fill(-1)
        if self._open or highest >= 1:
            ended += self._follow(block, scores, plant, alarm, suspects)
        alarms = [*ended, *self._open.values()]
        return Results(block.times, block.values, plant, alarm, suspects, scores, alarms)

    def _cross_gap(self, time: int) -> list[Alarm]:
        if any(0 < time - alarm.last <= self._bridged for alarm in self._open.values()):
            self._state.quiet[:] = -_WARM_UP
            return []
        return self.close()

    def close(self) -> list[Alarm]:
        """End every open alarm at its latest step."""
        ended = [replace(alarm, open=False) for alarm in self._open.values()]
        self._state, self._open = Tracked.cold(len(self._panel.votes), len(self._tags)), {}
        return ended

    def _follow(
        self, block: Block, scores: dict[str, Scores], plant: Floats, alarm: Bools, suspects: Ints
    ) -> list[Alarm]:
        ratios = np.empty((len(block), len(self._panel.votes)))
        for name, gains in self._gains.items():
            np.multiply(scores[name].score, gains, out=ratios[:, self._columns[name]])
        shares = self._shares(scores, ratios)
        peaks = np.empty((len(block), MOST_OPEN))
        peaks.fill(np.nan)
        ended, row, state = [], 0, self._state
        while row < len(block):
            first = row
            row = follow(
                row, ratios, plant, shares, self._hold, self._wiring, state, alarm, suspects, peaks
            )
            for slot in range(MOST_OPEN):
                if not state.age[slot] and slot not in self._open:
                    continue
                if len(active := first + (peaks[first:row, slot] >= 0).nonzero()[0]):
                    self._update(slot, active, peaks, ratios, block, scores)
                if slot in self._open and not state.age[slot]:
                    ended.append(replace(self._open.pop(slot), open=False))
                    state.owner[state.owner == slot] = -1
                    self._ended = ended[-1].last
        return ended

    def _shares(self, scores: Mapping[str, Scores], ratios: Floats) -> Floats:
        """Blame from the detectors that give their own, in the rows where they are alarmed."""
        given = [
            np.nan_to_num(blame) * (ratios[:, columns] >= 1).any(axis=1, keepdims=True)
            for name, columns in self._columns.items()
            if (blame := scores[name].blame) is not None
        ]
        return np.sum(given, axis=0) if given else np.empty((0, len(self._tags)))

    def _update(
        self,
        slot: int,
        rows: Ints,
        peaks: Floats,
        ratios: Floats,
        block: Block,
        scores: Mapping[str, Scores],
    ) -> None:
        """Bring an alarm up to the last of the `rows` in which it was open."""
        ranked = np.empty(SUSPECTS, np.int64)
        rank_tags(self._state.blame[slot].copy(), ranked)
        suspects = tuple(self._tags[column] for column in ranked.tolist() if column >= 0)
        kind: Kind = "violation" if self._state.violated[slot] else "unfamiliar"
        alarm = self._open.get(slot)
        if alarm is None:
            start, leader = int(block.times[rows[0]]), next(iter(suspects), "")
            self._set_hold(start)
            alarm = Alarm(start, start, True, kind, 0.0, (), "", (), kind, leader)
        evidence = alarm.evidence
        row, peak = best_row(
            slot, rows, peaks, ratios, self._stated, self._state.owner, self._state.merit
        )
        if row >= 0:
            evidence = self._evidence(slot, row, ratios[row], block, scores)
        self._open[slot] = Alarm(
            start=alarm.start,
            last=int(block.times[rows[-1]]),
            open=True,
            kind=kind,
            peak=max(alarm.peak, peak),
            suspects=suspects,
            explanation=" ".join([_HEADLINES[kind], *(item.explanation for item in evidence)]),
            evidence=evidence,
            opening_kind=alarm.opening_kind,
            opening_suspect=alarm.opening_suspect,
        )

    def _set_hold(self, start: int) -> None:
        """An alarm that returns soon after the last one ended waits longer before it ends."""
        soon = (start - self._ended) / SECOND < _SOON * self._hold * self._period
        self._hold = (
            min(2 * self._hold, _LONGEST_HOLD * self._shortest_hold)
            if soon
            else self._shortest_hold
        )

    def _evidence(
        self, slot: int, row: int, ratios: Floats, block: Block, scores: Mapping[str, Scores]
    ) -> tuple[Evidence, ...]:
        broken = np.flatnonzero((ratios >= 1) & (self._state.owner == slot))
        mined = ~np.isin(broken, self._stated)
        order = np.lexsort((-ratios[broken], ~self._wiring.violation[broken], mined))
        evidence = []
        for index in broken[order[:_EVIDENCE]]:
            vote = self._panel.votes[index]
            detector = self._panel.detectors[vote.detector]
            text = detector.explain(vote.column, row, block.values, scores[vote.detector])
            evidence.append(Evidence(vote.detector, vote.check.name, float(ratios[index]), text))
        return tuple(evidence)

    def export_state(self) -> Arrays:
        alarms = {slot: asdict(alarm) for slot, alarm in self._open.items()}
        text = json.dumps([self._hold, self._ended, alarms])
        return self._state._asdict() | {"alarms": np.frombuffer(text.encode(), np.uint8)}

    def restore_state(self, arrays: Arrays) -> None:
        self._state = Tracked(*(arrays[name].copy() for name in Tracked._fields))
        self._open = {}
        self._hold, self._ended, alarms = json.loads(arrays["alarms"].tobytes())
        for slot, entry in alarms.items():
            entry["suspects"] = tuple(entry["suspects"])
            entry["evidence"] = tuple(Evidence(**item) for item in entry["evidence"])
            self._open[int(slot)] = Alarm(**entry)


def _wire(panel: Panel, tags: Sequence[str]) -> Wiring:
    columns = {name: column for column, name in enumerate(tags)}
    named = [vote.check.tags for vote in panel.votes]
    blamed = np.array([columns[name] for names in named for name in names], np.int64)
    weights = np.array([_BYSTANDER if n else 1.0 for names in named for n in range(len(names))])
    # A tag that many checks name would otherwise always be the suspect.
    weights = weights / np.sqrt(np.bincount(blamed, weights, len(tags)) + 1)[blamed]
    starts = np.cumsum([0, *map(len, named)])
    violation = np.array([vote.check.kind == "violation" for vote in panel.votes], np.bool_)
    return Wiring(starts, blamed, weights, violation)


@compiled
def _raise_to_peak(plant: Floats, scores: Floats, gains: Floats) -> float:
    """Raise each row of `plant` to its highest score times gain, and give the highest of all."""
    highest, ratios = 0.0, np.empty(len(gains))
    bits = ratios.view(np.int64)  # ordered as the numbers are, and a search of them is vectorised
    for t in range(len(plant)):
        for check in range(len(gains)):
            ratios[check] = higher(-1.0, scores[t, check] * gains[check])
        top = -1
        for check in range(len(gains)):
            top = max(top, bits[check])
        if top >= 0:
            plant[t] = higher(np.int64(top).view(np.float64), plant[t])
        highest = higher(highest, plant[t])
    return highest
