"""Damaged input for the equation, Sparkplug and history parsers: each reads it or refuses it."""

import gzip
import io
import logging
import random
import signal
import sys
import traceback
import zipfile
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd

from plantwatch.alignment import Aligner
from plantwatch.errors import PlantwatchError
from plantwatch.history.reading import read_history
from plantwatch.invariants.equation import EquationError, parse_equation
from sources import sparkplug_bytes as sparkplug
from sources.rig import configure, make_source, mqtt

HUNG_AFTER = 20  # seconds of CPU for one input, which leaves room to compile
_ODD = (
    "( ) ~ * ^ + - , ; < \" ' ` \\ \0 \n \r \t . : / d( lag( mean( sqrt( 0 -1 1e999 1e-999 nan inf "
    "99999999999999999999 ٣ ² é \ufeff 0001-01-01 9999-12-31 24:00:60 +99:00 Z"
)
ODD = [word.encode() for word in _ODD.split(" ")]


class Hung(BaseException):
    """No `except Exception` may take it for a refusal."""


def damaged(chance, seed):
    content = bytearray(seed)
    for _ in range(chance.choice([1, 1, 1, 2, 3, 8])):
        at, span = chance.randrange(len(content) + 1), chance.choice([0, 1, 1, 1, 2, 4, 30])
        other = chance.randrange(len(seed))
        content[at : at + span] = chance.choice(
            [
                b"",
                chance.randbytes(span),
                chance.choice(ODD),
                chance.choice(ODD) * chance.choice([2, 20, 300]),
                seed[other : other + chance.randrange(40)],
            ]
        )
    return bytes(content[: chance.randrange(len(seed))] if chance.random() < 0.05 else content)


def equations(chance, folder):
    seeds = [
        b"d(level) ~ inflow + lag(outflow, 3)",
        b"mean(a, 10) ~ sqrt(b) * c^2 + (d < 3.2) * d(e, 5)",
        b'"Tank 1.PV" ~ lag(mean("a b" * c, 4), 2)^0.5',
    ]

    def attempt():
        try:
            equation = parse_equation(damaged(chance, chance.choice(seeds)).decode(errors="ignore"))
        except EquationError:
            return False
        assert parse_equation(str(equation)) == equation, equation
        return True

    return attempt


def sparkplug_messages(chance, folder):
    config = configure(folder, mqtt(1883, "spBv1.0/plant"))  # it decodes, and never connects
    source, aligner = make_source(config, sparkplug.TAGS), Aligner(config, sparkplug.TAGS)
    updates = []

    def attempt():
        before = source.status.rejected["payload"]
        kind, sender = chance.choice(sparkplug.KINDS), chance.choice(["edge", "edge/pump"])
        topic = f"spBv1.0/plant/{kind}/{sender}"
        sent = [(topic, damaged(chance, chance.choice(sparkplug.SEEDS)), chance.random() < 0.1, 0)]
        updates.extend(source.decode([sparkplug.birth()] * (chance.random() < 0.2) + sent))
        if len(updates) > 100:
            assert not any(np.isinf(block.values).any() for block in aligner.add(updates))
            updates.clear()
        return source.status.rejected["payload"] == before

    return attempt


def history_files(chance, folder):
    times = [datetime(2024, 10, 27, 1, 59, 50) + timedelta(seconds=n) for n in range(20)]
    wide = pd.DataFrame({"time": times, "level": np.arange(20) / 4, "pump": [0, 1] * 10})
    long = wide.melt("time", var_name="tag").assign(quality="Good")
    book, workbook = openpyxl.Workbook(), io.BytesIO()
    for row in [wide.columns, *wide.itertuples(index=False)]:
        book.active.append(list(row))
    book.save(workbook)
    european = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
    texts = [
        wide.to_csv(index=False).encode(),
        wide.to_csv(index=False, **european).encode("utf-8-sig"),
        wide.assign(time=1_730_000_000_000 + 1000 * np.arange(20)).to_csv(index=False).encode(),
        long.to_csv(index=False, date_format="%Y-%m-%dT%H:%M:%S+02:00").encode(),
    ]
    whole = {"csv.gz": gzip.compress(texts[0]), "parquet": wide.to_parquet()}
    whole["xlsx"] = workbook.getvalue()
    configs = [configure(folder), configure(folder, timezone="Europe/Berlin")]

    def damaged_sheet():
        """Damage inside the archive, since its checksums catch nearly all damage outside."""
        with zipfile.ZipFile(workbook) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
            for name in old.namelist():
                part = old.read(name)
                new.writestr(name, damaged(chance, part) if "sheet1" in name else part)
        return out.getvalue()

    def attempt():
        kind = chance.choice(["csv"] * 5 + ["sheet.xlsx", *whole])
        seed = whole.get(kind) or chance.choice(texts)
        path = folder / f"history.{kind}"
        path.write_bytes(damaged_sheet() if kind == "sheet.xlsx" else damaged(chance, seed))
        try:
            recording = read_history(chance.choice(configs), [path])
        except PlantwatchError:
            return False
        assert (np.diff(recording.times) > 0).all() and not np.isinf(recording.values).any()
        return True

    return attempt


def fuzz_run(folder, inputs, seed):
    def hung(*_):
        raise Hung

    (folder := folder / "fuzz").mkdir()
    signal.signal(signal.SIGPROF, hung)
    logging.disable(logging.WARNING)
    for parser, count in (
        (equations, inputs),
        (sparkplug_messages, inputs),
        (history_files, inputs // 10),
    ):
        attempt, read, crashes = parser(random.Random(seed), folder), 0, Counter()
        for _ in range(count):
            signal.setitimer(signal.ITIMER_PROF, HUNG_AFTER)
            try:
                read += attempt()
            except (Exception, Hung) as error:
                place = tuple(
                    (f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)
                )
                crashes[place] += 1
                if crashes[place] == 1:
                    traceback.print_exc(file=sys.stderr)
        signal.setitimer(signal.ITIMER_PROF, 0)
        yield (
            f"{count:,} damaged {parser.__name__.replace('_', ' ')}: {read:,} read, "
            f"{count - read - crashes.total():,} refused, {crashes.total()} crashes or hangs",
            not crashes,
        )
    logging.disable(logging.NOTSET)
