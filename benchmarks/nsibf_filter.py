"""The `nsibf` detector against filterpy's unscented filter around the same networks, on BATADAL.

python benchmarks/nsibf_filter.py DATA
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from filterpy.kalman import JulierSigmaPoints, UnscentedKalmanFilter

from plantwatch import Training
from plantwatch.detectors.nsibf.detector import Nsibf
from plantwatch.detectors.nsibf.settings import NsibfSettings
from plantwatch.detectors.nsibf.system import System

ROWS, REPEATS, TARGET = 512, 3, 10


def with_filterpy(system: System, values: np.ndarray) -> np.ndarray:
    """The same distances. The LSTM runs once for the whole block here too."""
    networks, windows, size = system.networks, system.windows, system.networks.state_size
    features, ends = system.features.of(values), np.arange(windows.reach, len(values))
    inputs, points = system.features.filled(features), JulierSigmaPoints(size, kappa=0)
    ukf = UnscentedKalmanFilter(
        size, windows.sensors, 1, networks.decode, lambda z, _, u: networks.advance(z, u), points
    )
    ukf.x = networks.encode(windows.measurements(inputs, ends[:1] - 1))[0]
    ukf.P = system.cold_state()["covariance"]
    ukf.Q, ukf.R = system.process_noise, system.measurement_noise
    drives, distances = networks.drive(windows.histories(inputs, ends)), []
    for drive, x in zip(drives, windows.measurements(features, ends), strict=True):
        ukf.predict(u=drive)
        ukf.sigmas_f = points.sigma_points(ukf.x, ukf.P)  # so that Q reaches the score
        ukf.update(x)
        distances.append(ukf.mahalanobis)
    return np.array(distances) / np.sqrt(windows.sensors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds batadal/normal.csv")
    frame = pd.read_csv(parser.parse_args().data / "batadal" / "normal.csv", index_col=0)
    frame = frame.filter(regex="^[LFSP]_")
    tags, values = list(frame), np.ascontiguousarray(frame, float)
    wall, cpu = time.perf_counter(), time.process_time()
    fit = Nsibf.fit(NsibfSettings(), Training(tags, values, np.array([0]), 3600.0))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"training  {wall:8.0f} s ({cpu:.0f} s of CPU)")

    detector, block = Nsibf.load(tags, fit.parameters, fit.arrays), values[:ROWS]
    reach = detector.system.windows.reach
    jobs = {
        "nsibf": lambda: detector.score(block, detector.cold_state()).fields["distance"][reach:, 0],
        "filterpy": lambda: with_filterpy(detector.system, block),
    }
    distances, best = {}, dict.fromkeys(jobs, np.inf)
    for name, job in [*jobs.items()] * REPEATS:
        start = time.process_time()
        distances[name] = job()
        best[name] = min(best[name], time.process_time() - start)
    np.testing.assert_allclose(distances["nsibf"], distances["filterpy"], rtol=1e-5)
    for name, seconds in best.items():
        print(f"{name:9} {(ROWS - reach) / seconds:8,.0f} steps/s")
    print(f"ratio     {best['filterpy'] / best['nsibf']:8.1f} (target {TARGET})")


if __name__ == "__main__":
    main()
