"""Flags a tag that moves more than it ever did in training, as with a loose wire."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantwatch import Check, Detector, Fit, Scores


def jitter(values, past):
    """The mean size of each tag's latest changes. `past` holds earlier rows, and is moved on."""
    rows = np.vstack([past, values])
    past[:] = rows[-len(past) :]
    return sliding_window_view(np.abs(np.diff(rows, axis=0)), len(past), axis=0).mean(axis=2)


def limits_of(seen):
    """The largest value of each tag; NaN, and so no score, for a tag that never moved."""
    largest = np.fmax.reduce(seen)
    return np.where(largest > 0, largest, np.nan)


class Jitter(Detector):
    def __init__(self, tags, steps, limits):
        self.checks = [Check(tag, (tag,), f"{tag} moves no more than usual.") for tag in tags]
        self.steps, self.limits = steps, limits

    @classmethod
    def fit(cls, settings, training):
        cold = np.full((settings.steps, len(training.tags)), np.nan)
        seen = np.vstack([jitter(training.values[s], cold.copy()) for s in training.segments()])
        held_out = (
            (first, seen[first:end] / limits_of(np.vstack([seen[:first], seen[end:]])))
            for first, end in pairwise(training.fold_edges())
        )
        return Fit({"steps": settings.steps}, {"limits": limits_of(seen)}, held_out)

    @classmethod
    def load(cls, tags, parameters, arrays):
        return cls(tags, parameters["steps"], arrays["limits"])

    def cold_state(self):
        return {"past": np.full((self.steps, len(self.checks)), np.nan)}

    def score(self, values, state):
        seen = jitter(values, state["past"])
        return Scores(seen / self.limits, {"jitter": seen})

    def explain(self, check, row, values, scores):
        return (
            f"{self.checks[check].name} moves by {scores.fields['jitter'][row, check]:.3g} a step; "
            f"the most in training was {self.limits[check]:.3g}."
        )
