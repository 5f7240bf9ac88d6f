"""How well extraction does on public documents and recordings.

    python benchmarks/extraction.py                      # no model, and the recorded model run
    python benchmarks/extraction.py --endpoint URL --model NAME --replies DIR [--record FILE]

PLANTWATCH_DATA names the folder of public data.
"""

import argparse
import json
import logging
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from plantwatch.config import in_use
from plantwatch_extraction.extraction import extract
from plantwatch_extraction.validation.judging import judge

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "extraction"))

import loopback  # noqa: E402 - these two are shared with the tests
import measures  # noqa: E402


def report_made_up(data, count):
    rng = np.random.default_rng(1)
    sets = {"drifting": measures.drifting_tags(rng), "four plants": measures.unrelated_plants(data)}
    for title, (training, families) in sets.items():
        judgements = judge(measures.made_up(rng, families, count), training)
        print(f"made up, {title}: {dict(Counter(one.status for one in judgements))}")
        for one in judgements:
            if one.final.status == "accepted":
                print(f"    {one.status}: {one.final.invariant.equation}: {one.final.reason}")


def report_manual(data, folder, options):
    def run(tags):
        result = extract(measures.write_config(folder, tags), [data / "hai/manual.pdf"], **options)
        if result.usage.unanswered:
            print(f"  UNFINISHED, {result.usage.unanswered} unanswered: {result.usage.stopped}")
        print(
            f"  {len(tags)} tags: {len(result.from_rules)} by rules, {len(result.from_model)} more "
            f"by the model; dropped {dict(result.refused)}; "
            f"{result.usage.sent + result.usage.reused} requests, {result.usage.tokens} tokens"
        )
        return result

    print(options.get("model", "no model"))
    trainings = {
        name: measures.training_of(data, name)
        for name in (measures.FIRST_HOUR, measures.EVERY_100S)
    }
    invariants = run(trainings[measures.FIRST_HOUR].tags).invariants
    for name, training in trainings.items():
        report_holding(name, invariants, training)
    covered = measures.covered(run(measures.tags_of_2204(data)).invariants)
    print(f"  covers {covered} of the paper's {len(measures.PAPER)} relations")


def report_holding(name, invariants, training):
    judgements = judge(invariants, training)
    plain = [one.verdict.invariant for one in judgements if one.verdict.status == "accepted"]
    mended = in_use([*plain, *(one.final.invariant for one in judgements if one.repair)])
    for title, kept in (("as proposed", plain), ("with repairs", mended)):
        print(f"  {name}, {title}: {len(kept)} hold, {measures.distinct(kept, training)} distinct")
        if by_model := [one.parsed for one in kept if one.reason.startswith("The model")]:
            idle = [one for one in by_model if measures.working_tags(one, training) < {*one.tags}]
            print(f"    {len(by_model)} are the model's; {len(idle)} with an idle tag")


def report_network(data, folder):
    training = measures.training_of(data, "batadal/normal.csv")
    invariants = extract(
        measures.write_config(folder, training.tags), [data / "batadal/CTOWN.INP"]
    ).invariants
    print(f"C-Town: {dict(Counter(one.status for one in judge(invariants, training)))}")


def record(replies, path):
    """Keep each reply under its request's hash. The requests quote the manual, and stay out."""
    saved = {file.stem: json.loads(file.read_text()) for file in sorted(replies.glob("*.json"))}
    lines = (
        f"{json.dumps(key)}: "
        + json.dumps({part: one["reply"][part] for part in ("choices", "usage")})
        for key, one in saved.items()
        if "fault" not in one
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--endpoint")
    parser.add_argument("--model", default="smollm2")
    parser.add_argument("--replies", type=Path, help="where a live run keeps its replies")
    parser.add_argument("--record", type=Path, help="write those replies out for the tests")
    parser.add_argument("--made-up", type=int, default=400, help="equations of each set")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    data = Path(os.environ.get("PLANTWATCH_DATA", ROOT.parent / "shared" / "data"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        replies = (arguments.replies or folder / "replies").resolve()
        options = {"model": arguments.model, "replies": replies, "concurrency": 1}
        report_manual(data, folder, {})
        if arguments.endpoint:
            report_manual(data, folder, options | {"endpoint": arguments.endpoint})
        else:
            with loopback.Loopback(loopback.recorded) as server:
                report_manual(data, folder, options | {"endpoint": server.url})
        if arguments.record:
            record(replies, arguments.record)
        report_network(data, folder)
    report_made_up(data, arguments.made_up)


if __name__ == "__main__":
    main()
