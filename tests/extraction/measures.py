"""How extraction's quality is measured, by the tests and by benchmarks/extraction.py."""

import json
import re
import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from plantwatch import load_config
from plantwatch.detectors.training import Training
from plantwatch.history.reading import read_history
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.regression import held_out_residuals, samples

FIRST_HOUR, EVERY_100S = "hai/20.07-train1-first-hour.csv", "hai/20.07-train1-every-100s.csv"
PERIODS = {
    FIRST_HOUR: "1s",
    EVERY_100S: "100s",
    "batadal/normal.csv": "1h",
    "tep/normal-2.csv": "3min",
    "skab/anomaly-free.csv": "1s",
}
# Table 2 of the AnomalyLLM paper: whether the target is a rate, and the tags.
PAPER = [
    (True, "P1_LIT01 P1_FT01 P1_FT03"),
    (False, "P1_LIT01 P1_B3004"),
    (False, "P1_LCV01D P1_LCV01Z"),
    (True, "P1_LCV01Z P1_LCV01D"),
    (False, "P1_FT03 P1_B3005"),
    (True, "P1_LIT01 P1_FT01Z P1_FT03Z"),
    (True, "P2_SIT01 P2_SCO"),
    (True, "P2_SIT01 P2_SCST"),
]


def write_config(folder, tags=(), period="1s"):
    folder.mkdir(parents=True, exist_ok=True)
    listed = "".join(f"{json.dumps(tag)} = {{}}\n" for tag in tags)
    (folder / "plant.toml").write_text(f'[plant]\nperiod = "{period}"\n[tags]\n{listed}')
    return folder / "plant.toml"


def training_of(data, name):
    with tempfile.TemporaryDirectory() as folder:
        config = load_config(write_config(Path(folder), period=PERIODS[name]))
        return Training.of(config, read_history(config, [data / name]))


def tags_of_2204(data):
    return re.findall(r"P\d_\w+", (data / "hai/22.04-summaries/train1.txt").read_text())


def covered(invariants):
    """How many of the paper's relations are there with exactly its tags, and as a rate if it is."""
    proposed = [invariant.parsed for invariant in invariants]
    return sum(
        any(
            set(one.tags) == set(tags.split())
            and rate == (one.target.op == "d")
            and (not rate or one.tags[0] == tags.split()[0])
            for one in proposed
        )
        for rate, tags in PAPER
    )


def working_tags(equation, training):
    """The equation's tags, less those of terms that remove under a tenth of the error left."""
    (sample,) = samples([equation], training, 20_000)
    y, *x = sample[:, ~np.isnan(sample).any(axis=0)]

    def error(kept):
        return np.sum(held_out_residuals(y, np.array(x)[kept]) ** 2)

    kept = list(range(len(x)))
    foreign = [n for n in kept if not set(equation.terms[n].tags) <= set(equation.target.tags)]
    while len(foreign) > 1:
        without, idlest = min((error([k for k in kept if k != n]), n) for n in foreign)
        if error(kept) < 0.9 * without:
            break
        kept.remove(idlest)
        foreign.remove(idlest)
    return {*equation.target.tags, *(tag for n in kept for tag in equation.terms[n].tags)}


def distinct(invariants, training):
    """How many restate no others, by a strict rule that ignores the form of an equation.

    Going from few tags to many, an invariant counts only if it joins tags that no chain of counted
    invariants joins already. So a lag, a signal's other unit, an idle extra term, or A ~ C after
    A ~ B and B ~ C adds nothing.
    """
    groups, count = {}, 0
    for tags in sorted((working_tags(one.parsed, training) for one in invariants), key=len):
        touched = {groups.get(tag, frozenset([tag])) for tag in tags}
        if len(touched) > 1:
            joined = frozenset().union(*touched)
            groups.update(dict.fromkeys(joined, joined))
            count += 1
    return count


def drifting_tags(rng, rows=3000, count=40):
    """Independent tags, each a random walk, a smoother one, a trend, slow steps or slow noise."""

    def tag(kind):
        noise = rng.normal(size=rows)
        slow = [
            noise.cumsum(),
            noise.cumsum().cumsum(),
            np.linspace(0, 1, rows) ** rng.uniform(0.5, 2),
            (noise * (rng.random(rows) < 0.003)).cumsum(),
            lfilter([1], [1, -0.995], noise),
        ][kind]
        return slow / (slow.std() or 1) + rng.normal(0, rng.choice([0.001, 0.03, 0.2]), rows)

    values = np.column_stack([tag(n % 5) for n in range(count)])
    names = [f"x{n}" for n in range(count)]
    return Training(names, values, np.array([0]), 1.0), [[name] for name in names]


def unrelated_plants(data):
    """Real tags of four plants side by side. Each plant's tags are related only to each other."""
    plants = [training_of(data, name) for name in list(PERIODS)[1:]]
    rows = min(len(plant.values) for plant in plants)
    values = np.hstack([plant.values[:rows] for plant in plants])
    varying = [
        [
            tag
            for tag, spread in zip(p.tags, np.nanstd(p.values[:rows], 0), strict=True)
            if spread > 1e-9
        ]
        for p in plants
    ]
    return Training([tag for p in plants for tag in p.tags], values, np.array([0]), 1.0), varying


def made_up(rng, families, count):
    """Equations in extraction's forms, each of whose inputs is unrelated to its target."""
    forms = ["{y} ~ {a}", "{y} ~ {a} + {b}", "d({y}) ~ {a} + {b}", "d({y}) ~ {a} + lag({y}, 1)"]
    invariants = []
    for n in range(count):
        chosen = rng.choice(len(families), 3, replace=False)
        y, a, b = (json.dumps(str(rng.choice(families[family]))) for family in chosen)
        equation = forms[n % 4].format(y=y, a=a, b=b)
        invariants.append(Invariant(name=str(n), equation=equation, origin="extracted"))
    return invariants
