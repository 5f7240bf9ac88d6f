"""A bounded fault run on loopback, with a synthetic boiler, real Mosquitto and real InfluxDB.

    python benchmarks/faults.py [--faults 50] [--payloads 100000] [--fuzz 100000] [--days 30]

It needs a POSIX system, and ends with status 1 if any claim fails. A size of 0 leaves a part out.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from faults_fuzz import fuzz_run
from faults_memory import memory_run
from faults_outages import fault_run

from plantwatch.config import load_config
from plantwatch.store import save_model
from plantwatch.training_run import fit_model
from plantwatch_simulators.boiler import simulate_boiler


def claims(folder, options):
    """Each claim in words, and whether it holds."""
    if options.fuzz:
        yield from fuzz_run(folder, options.fuzz, options.seed)
    if options.faults or options.payloads or options.days:
        (folder / "plant.toml").write_text('[plant]\nperiod = "1s"\n')
        config = load_config(folder / "plant.toml")
        history = simulate_boiler(2 * 86400, seed=options.seed).recording
        save_model(config, fit_model(config, history))
    if options.faults or options.payloads:
        yield from fault_run(folder, options.faults, options.payloads, options.seed)
    if options.days:
        yield from memory_run(folder, options.days, options.seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=50, choices=range(201), metavar="N")
    parser.add_argument("--payloads", type=int, default=100_000)
    parser.add_argument("--fuzz", type=int, default=100_000)
    parser.add_argument("--days", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the logs in")
    options, failed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=not options.keep)
        for claim, holds in claims(folder, options):
            print(f"{'ok    ' if holds else 'FAILED'} {claim}", flush=True)
            failed |= not holds
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
