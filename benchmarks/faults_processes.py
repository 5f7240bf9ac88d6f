"""The processes that the fault run starts and breaks: python faults_processes.py ROLE ..."""

import asyncio
import logging
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from plantwatch.config import load_config
from plantwatch.durations import SECOND
from plantwatch.live.sink import Sink
from plantwatch.live.watch import watch
from plantwatch_simulators.boiler import simulate_boiler
from plantwatch_simulators.replay.plc import VirtualPlc

LONGEST_RUN = 3 * 3600  # seconds of plant that the virtual PLC holds


def plant_from(start, seed):
    """The normal run that every process of the fault run plays by the wall clock."""
    recording = simulate_boiler(LONGEST_RUN, seed=seed + 1).recording
    return replace(recording, times=(start + np.arange(LONGEST_RUN)) * SECOND, zoned=True)


class Witness(Sink):
    """Keeps its own record of what was scored, to hold InfluxDB against."""

    def __init__(self, path):
        self.file = path.open("a", buffering=1)

    def write(self, results):
        steps = zip(results.times.tolist(), results.score.tolist(), strict=True)
        self.file.write("".join(f"{at} {score}\n" for at, score in steps if score == score))


def be_watcher(path):
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop.set).start())
    watch(path, sinks=[Witness(Path(path).with_name("scored"))], stop=stop)


def be_plc(path, start, seed, inner_port):
    """The virtual PLC, behind a tap that keeps the function code of every request."""
    config, start = load_config(path), int(start)
    settings = config.sources[0].settings
    inner = settings.model_copy(update={"port": int(inner_port)})
    plc = VirtualPlc(inner, config, plant_from(start, int(seed)), lockstep=False)
    codes = Path(path).with_name("function-codes").open("ab", buffering=0)

    async def frame(stream):
        header = await stream.readexactly(6)
        return header + await stream.readexactly(int.from_bytes(header[4:]))

    async def tap(requests, to_client):
        replies, to_plc = await asyncio.open_connection("127.0.0.1", inner.port)
        with closing(to_plc), closing(to_client), suppress(EOFError, ConnectionError):
            while request := await frame(requests):
                codes.write(request[7:8])
                to_plc.write(request)
                to_client.write(await frame(replies))

    async def serve():
        await plc.show(int(time.time()) - start)
        await plc.open()
        async with await asyncio.start_server(tap, "127.0.0.1", settings.port):
            while True:
                await asyncio.sleep(1 - time.time() % 1)
                await plc.show(int(time.time()) - start)

    asyncio.run(serve())


if __name__ == "__main__":
    {"watcher": be_watcher, "plc": be_plc}[sys.argv[1]](*sys.argv[2:])
