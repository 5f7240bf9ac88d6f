"""The `ssr` detector against statsmodels' RollingOLS, on the same windows with three coefficients.

python benchmarks/ssr.py
"""

import time

import numpy as np
import statsmodels.api as sm
from statsmodels.regression.rolling import RollingOLS

from plantwatch import Training
from plantwatch.detectors.ssr.detector import Ssr
from plantwatch.detectors.ssr.settings import SsrSettings
from plantwatch.detectors.training import BLOCK_ROWS
from plantwatch.invariants.invariant import Invariant

ROWS, WINDOW, REPEATS, TARGET = 50_000, 1_200, 3, 200


def main() -> None:
    tags = ["y", "a", "b"]
    values = np.random.default_rng(0).normal(size=(ROWS, 3))
    values[:, 0] += 1 + values[:, 1:] @ [2, -1]
    training = Training(
        tags, values, np.array([0]), 1.0, [Invariant(name="y", equation="y ~ a + b")]
    )
    fit = Ssr.fit(SsrSettings(windows=[WINDOW], false_alarms_per_file=ROWS), training)
    detector = Ssr.load(tags, fit.parameters, fit.arrays)

    def ours():
        state, blocks = detector.cold_state(), np.split(values, range(BLOCK_ROWS, ROWS, BLOCK_ROWS))
        return np.concatenate([detector.score(block, state).fields["ssr"] for block in blocks])[
            :, 0
        ]

    def theirs():
        return RollingOLS(values[:, 0], sm.add_constant(values[:, 1:]), WINDOW).fit().ssr

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-8)
    rates = [
        (ROWS - WINDOW + 1) / min(cpu_seconds(job) for _ in range(REPEATS))
        for job in (ours, theirs)
    ]
    print(f"ssr         {rates[0]:12,.0f} windows/s, with Z-scores, bands and expected values")
    print(f"RollingOLS  {rates[1]:12,.0f} windows/s")
    print(f"ratio       {rates[0] / rates[1]:12,.0f} (target {TARGET})")


def cpu_seconds(job) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


if __name__ == "__main__":
    main()
