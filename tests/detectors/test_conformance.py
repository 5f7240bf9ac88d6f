from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch import Check, Detector, Fit, Scores, plugins
from plantwatch.detectors.conformance import ConformanceError, check_detector, sample_plant

DETECTORS = plugins.registered("detectors")
QUICK = {"nsibf": {"epochs": 2, "lstm_units": 4, "dense_units": 8}}


def quick_settings(name):
    return DETECTORS[name].settings(**QUICK.get(name, {}))


@pytest.mark.parametrize("name", DETECTORS)
def test_every_installed_detector_conforms(name):
    assert check_detector(name, quick_settings(name)) is None


@cache
def fitted(name):
    training, values = sample_plant()
    kind = DETECTORS[name].load()
    fit = kind.fit(quick_settings(name), training)
    return kind.load(training.tags, fit.parameters, fit.arrays), values


@pytest.mark.parametrize("name", DETECTORS)
@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    cuts=st.sets(st.integers(1, 699), max_size=30),
    odd=st.lists(
        st.tuples(st.integers(0, 699), st.integers(0, 6), st.sampled_from([np.nan, 0, -1e9, 77.7]))
    ),
)
def test_block_size_changes_no_result(name, cuts, odd):
    detector, values = fitted(name)
    values = values.copy()
    for row, column, value in odd:
        values[row, column] = value
    whole, state = detector.score(values, detector.cold_state()), detector.cold_state()
    parts = [detector.score(values[a:b], state) for a, b in pairwise([0, *sorted(cuts), 700])]
    score = np.vstack([part.score for part in parts])
    np.testing.assert_array_equal(score > 1, whole.score > 1)
    np.testing.assert_allclose(score, whole.score, rtol=1e-6, atol=1e-6)
    for key, field in whole.fields.items():
        joined = np.vstack([part.fields[key] for part in parts])
        np.testing.assert_allclose(joined, field, rtol=1e-6, atol=1e-6)


class Step(Detector):
    """Conforms: the size of the valve's latest change."""

    checks = (Check("step", ("valve",)),)
    gain = 1.0

    @classmethod
    def fit(cls, settings, training):
        return Fit({"gain": 1.0}, {}, [(0, np.ones((10, 1)))])

    @classmethod
    def load(cls, tags, parameters, arrays):
        detector = cls()
        detector.gain = parameters["gain"]
        return detector

    def cold_state(self):
        return {"last": np.full((1, 1), np.nan)}

    def steps(self, values, state):
        steps = np.abs(np.diff(values[:, 2:3], axis=0, prepend=state["last"]))
        state["last"][:] = values[-1, 2]
        return self.gain * steps

    def score(self, values, state):
        return Scores(self.steps(values, state))

    def explain(self, check, row, values, scores):
        return "The valve moved."


def scoring(change):
    return {"score": lambda self, values, state: change(self.steps(values, state))}


def fitting(parameters=None, arrays=None, held_out=None):
    held_out = [(0, np.ones((1, 1)))] if held_out is None else held_out
    fit = Fit(parameters or {"gain": 1.0}, arrays or {}, held_out)
    return {"fit": classmethod(lambda cls, settings, training: fit)}


def scribble(self, values, state):
    scores = Scores(self.steps(values, state))
    values[:, 0] = 0
    return scores


def remember(self, values, state):
    return Scores(self.steps(values, self.__dict__.setdefault("own", self.cold_state())))


def reuse(self, values, state):
    room = self.__dict__.setdefault("room", np.empty((1_000, 1)))[: len(values)]
    room[:] = self.steps(values, state)
    return Scores(room)


def unseeded(cls, settings, training):
    return Fit({"gain": np.random.default_rng().uniform(1, 1e6)}, {}, [(0, np.ones((1, 1)))])


FAULTS = [
    ("model is data", fitting(parameters={"gain": np.float32(1)})),
    ("model is data", fitting(arrays={"code": np.array([print])})),
    ("held out scores", fitting(held_out=[])),
    ("held out scores", fitting(held_out=[(1_999, np.ones((5, 1)))])),
    ("shapes", scoring(lambda steps: Scores(steps.ravel()))),
    ("shapes", scoring(lambda steps: Scores(steps, {"anomaly": steps}))),
    ("checks", {"checks": (Check("step", ("no such tag",)),)}),
    ("range", scoring(lambda steps: Scores(np.where(steps > 2, np.inf, steps)))),
    ("range", scoring(lambda steps: Scores(steps, blame=np.ones((len(steps), 7))))),
    ("unknown values", scoring(lambda steps: Scores(np.nan_to_num(steps)))),
    ("unknown values", scoring(lambda steps: Scores(steps * np.nan))),
    ("input is left alone", {"score": scribble}),
    (
        "block size",
        {"score": lambda self, values, _: Scores(self.steps(values, self.cold_state()))},
    ),
    ("block size", {"score": reuse}),
    ("no later rows", scoring(lambda steps: Scores(np.fmax(steps, np.roll(steps, -1))))),
    ("state", {"score": remember}),
    ("same model twice", {"fit": classmethod(unseeded)}),
    ("explanations", {"explain": lambda *_: ""}),
    ("explanations", {"explain": lambda *_: 1 / 0}),
]


def test_a_sound_detector_passes():
    assert check_detector(Step) is None


@pytest.mark.parametrize(("rule", "fault"), FAULTS, ids=[rule for rule, _ in FAULTS])
def test_a_broken_detector_is_told_which_rule_it_breaks(rule, fault):
    with pytest.raises(ConformanceError, match=f"\n- {rule}: "):
        check_detector(type("Broken", (Step,), fault))
