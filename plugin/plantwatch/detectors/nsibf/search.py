"""Choosing network sizes without labels, by uniform negative sampling.

Twenty copies of held-out rows have 0%, 5%... 95% of their measurements replaced by values uniform
over each sensor's range, widened by 5%. The networks that best tell those from the rest win.
"""

from collections.abc import Iterator
from time import monotonic

import numpy as np

from plantwatch.arrays import Bools, Floats
from plantwatch.detectors.nsibf.identification import Identified, TooShortError, identify
from plantwatch.detectors.nsibf.settings import NsibfSettings, Score
from plantwatch.detectors.training import Training

_CHOICES = {
    "history": (4, 8, 16, 32),
    "state": (2, 4, 8, 16, 24, 32, 48),
    "lstm_units": (16, 32, 64),
    "lstm_layers": (1, 2),
    "dense_units": (32, 64, 128),
    "dense_layers": (1, 2),
}
_MOST_TRIALS = 200
_SHARES = np.arange(20) / 20
_WIDER = 0.05
_COPIED = 200  # measurements in each copy


def search(settings: NsibfSettings, training: Training) -> tuple[Identified, list[str]]:
    """The best networks found in the time that the settings allow, and a note on them."""
    deadline = monotonic() + settings.search
    best = identify(settings, training)
    if not settings.search:
        return best, []
    first = highest = separation(best, training, settings.score, settings.seed)
    chosen, tried = settings, 1
    for trial in _trials(settings):
        if monotonic() >= deadline:
            break
        try:
            found = identify(trial, training)
        except TooShortError:
            continue
        tried += 1
        if (auc := separation(found, training, settings.score, settings.seed)) > highest:
            best, chosen, highest = found, trial, auc
    sizes = chosen.model_copy(update={"state": best.system.networks.state_size})
    listed = ", ".join(f"{name} = {getattr(sizes, name)}" for name in _CHOICES)
    return best, [
        f"Networks tried: {tried}. The best has {listed}. It tells random rows from normal ones "
        f"with an AUC of {highest:.4f}, against {first:.4f} before the search."
    ]


def _trials(settings: NsibfSettings) -> Iterator[NsibfSettings]:
    """Random sizes, each once. What the user has set stays as it is."""
    random, seen = np.random.default_rng(settings.seed), [settings.model_dump()]
    free = {key: sizes for key, sizes in _CHOICES.items() if key not in settings.model_fields_set}
    for _ in range(_MOST_TRIALS):
        trial = settings.model_copy(update={key: int(random.choice(free[key])) for key in free})
        if trial.model_dump() not in seen:
            seen.append(trial.model_dump())
            yield trial


def separation(found: Identified, training: Training, score: Score, seed: int) -> float:
    """The ROC AUC of replaced measurements against normal ones, over all of the copies."""
    random, windows = np.random.default_rng(seed), found.system.windows
    sensors = found.system.features.columns[: windows.sensors]
    low, high = training.profile.low[sensors], training.profile.high[sensors]
    margin = _WIDER * (high - low)
    longest = sorted(found.trials, key=lambda trial: trial[1].start - trial[1].stop)[:5]
    distances, labels = [], []
    for copy, share in enumerate(_SHARES):
        system, stretch = longest[copy % len(longest)]
        values = training.values[stretch][: windows.reach + _COPIED * windows.stack].copy()
        ends = np.arange(windows.reach, len(values), windows.stack)
        replaced = random.random(len(ends)) < share
        rows = (ends[replaced, None] - np.arange(windows.stack)).ravel()
        noise = random.uniform(low - margin, high + margin, (len(rows), len(sensors)))
        values[np.ix_(rows, sensors)] = noise
        distances.append(system.run(values, system.cold_state(), score).distance)
        labels.append(replaced)
    return roc_auc(np.concatenate(labels), np.concatenate(distances))


def roc_auc(labels: Bools, scores: Floats) -> float:
    """The chance that a labelled row scores above another. Rows with no score are left out.

    >>> roc_auc(np.array([False, False, True, True]), np.array([1.0, 2.0, 2.0, 3.0]))
    0.875
    """
    known = ~np.isnan(scores)
    normal, odd = np.sort(scores[known & ~labels]), scores[known & labels]
    below = np.searchsorted(normal, odd, "left") + np.searchsorted(normal, odd, "right")
    return float(below.sum() / max(2 * len(normal) * len(odd), 1))
