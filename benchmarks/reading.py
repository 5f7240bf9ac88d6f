"""Reading a large CSV, beside pandas.read_csv: python benchmarks/reading.py [ROWS]

Each reader runs in a process of its own, so its time and peak memory include its imports.
The file is synthetic: 86 tags at 1 Hz, with five decimals as in HAI.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TAGS = [f"tag{n}" for n in range(86)]
_OURS = "import plantwatch, plantwatch.history.reading as r; c = plantwatch.load_config('p.toml')"
READERS = {
    "pandas.read_csv": "import pandas; pandas.read_csv('h.csv')",
    "read_history": f"{_OURS}; r.read_history(c, ['h.csv'])",
    "stream_history": f"{_OURS}; all(r.stream_history(c, 'h.csv', {TAGS}))",
}


def main(rows: int = 1_000_000) -> None:
    values = np.random.default_rng(0).uniform(0, 100, (1000, len(TAGS))).round(5)
    cells = [",".join(map(str, row)) for row in values.tolist()]
    start = np.datetime64("2024-01-01T00:00:00")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "p.toml").write_text('[plant]\nperiod = "1s"\n')
        with Path(folder, "h.csv").open("w") as file:
            file.write(f"time,{','.join(TAGS)}\n")
            file.writelines(f"{start + n},{cells[n % len(cells)]}\n" for n in range(rows))
        print(f"{rows:,} rows; the values take {rows * len(TAGS) * 8 >> 20} MB")
        for name, code in READERS.items():
            began = time.perf_counter()
            process = subprocess.Popen([sys.executable, "-c", code], cwd=folder)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"{name} failed")
            print(
                f"{name:16}{time.perf_counter() - began:6.1f} s"
                f"{usage.ru_utime + usage.ru_stime:6.1f} s of CPU{usage.ru_maxrss >> 10:6} MB"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
