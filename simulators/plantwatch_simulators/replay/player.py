"""Playing a recording, row by row, to the outlets that stand in for a config's sources."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Self

from plantwatch.config import Config, StrPath, load_config
from plantwatch.errors import PlantwatchError
from plantwatch.history.reading import read_history
from plantwatch.history.recording import Recording
from plantwatch.progress import progress
from plantwatch_connectors.modbus.settings import ModbusSettings
from plantwatch_connectors.mqtt.settings import MqttSettings
from plantwatch_simulators.replay.outlet import Outlet
from plantwatch_simulators.replay.plc import VirtualPlc
from plantwatch_simulators.replay.publisher import Publisher
from plantwatch_simulators.tampering import Tampering, parse_tampering, tamper

log = logging.getLogger(__name__)
History = Recording | StrPath | Sequence[StrPath]
_MOST_BEHIND = 0.1  # seconds


class Replay:
    """A replay in the background. It is serving once `start` returns, or inside `with`.

    `speed` is a multiple of real time, and may be `math.inf`. Above 1, a Modbus row stays until
    it has been read. Only with `broker`, as "HOST[:PORT]", does anything leave this machine.
    """

    def __init__(
        self,
        config: Config | StrPath,
        history: History,
        *,
        speed: float = 1.0,
        tamperings: Iterable[Tampering | str] = (),
        broker: str | None = None,
    ) -> None:
        if not speed > 0:
            raise PlantwatchError("the speed of a replay must be above zero")
        config = load_config(config)
        changes = [parse_tampering(t) if isinstance(t, str) else t for t in tamperings]
        sources = _sources(config, speed, broker)
        recording = _read(config, history)
        self.recording = tamper(recording, changes) if changes else recording
        """What is served."""
        self.rows_served = 0
        self._period, self._speed = config.plant.period, speed
        self._outlets: list[Outlet] = [
            VirtualPlc(source, config, self.recording, lockstep=speed > 1)
            if isinstance(source, ModbusSettings)
            else Publisher(source, config, self.recording, broker)
            for source in sources
        ]
        self._thread = threading.Thread(target=self._run, name="replay", daemon=True)
        self._serving, self._ended = threading.Event(), threading.Event()
        self._cancel: Callable[[], object] = lambda: None
        self._error: Exception | None = None

    def start(self) -> Self:
        self._thread.start()
        self._serving.wait()
        self.wait(0)
        return self

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the last row has been delivered. The servers stay up until `stop`."""
        ended = self._ended.wait(timeout)
        if self._error is not None:
            raise self._error
        return ended

    def stop(self) -> None:
        if self._thread.is_alive():
            with suppress(RuntimeError):  # the loop has just ended by itself
                self._cancel()
            self._thread.join()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
        except asyncio.CancelledError:
            pass
        except Exception as error:  # raised again by `wait`, in the caller's thread
            self._error = error
        finally:
            self._ended.set()
            self._serving.set()

    async def _serve(self) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        self._cancel = lambda: task and loop.call_soon_threadsafe(task.cancel)
        async with AsyncExitStack() as opened:
            for outlet in self._outlets:
                opened.push_async_callback(outlet.close)
                await outlet.open()
            self._serving.set()
            await self._play()
            for outlet in self._outlets:
                await outlet.finish()
            self._ended.set()
            await loop.create_future()

    async def _play(self) -> None:
        """Rows follow each other a period apart, so a long gap takes no time."""
        interval, due = self._period / self._speed, time.monotonic()
        for row in range(len(self.recording.times)):
            if len(self._outlets) == 1:  # the usual case, spared the cost of tasks
                new_reader = await self._outlets[0].show(row)
            else:
                new_reader = any(await asyncio.gather(*(o.show(row) for o in self._outlets)))
            self.rows_served += 1
            # After waiting for a reader, go on at the set speed and do not race to catch up.
            now = time.monotonic()
            due = now if new_reader else max(due + interval, now - _MOST_BEHIND)
            if due > now:
                await asyncio.sleep(due - now)


def replay(
    config: Config | StrPath,
    history: History,
    *,
    speed: float = 1.0,
    tamperings: Iterable[Tampering | str] = (),
    broker: str | None = None,
) -> int:
    """Serve `history` to its end, as `Replay` does, and give the number of rows."""
    with (
        Replay(config, history, speed=speed, tamperings=tamperings, broker=broker) as player,
        progress("Replaying", len(player.recording.times)) as advance,
    ):
        shown = 0
        while not player.wait(0.2):
            advance((served := player.rows_served) - shown)
            shown = served
    return player.rows_served


def _sources(
    config: Config, speed: float, broker: str | None
) -> list[ModbusSettings | MqttSettings]:
    every = [entry.settings for entry in config.sources]
    sources = [source for source in every if isinstance(source, ModbusSettings | MqttSettings)]
    if not sources:
        raise PlantwatchError(f"{config.path}: add a [[sources]] entry of type modbus or mqtt")
    if broker is not None and not any(isinstance(source, MqttSettings) for source in sources):
        raise PlantwatchError(f"{config.path}: a broker is named, but no source is of type mqtt")
    if speed > 1 and any(isinstance(s, ModbusSettings) and not s.clock for s in sources):
        raise PlantwatchError(
            f"{config.path}: Modbus has no timestamps, so a fast replay needs a clock register; "
            'add one at a free address to the source: clock = { address = 49001, type = "float64" }'
        )
    return sources


def _read(config: Config, history: History) -> Recording:
    if isinstance(history, str | os.PathLike):
        history = [history]
    recording = history if isinstance(history, Recording) else read_history(config, history)
    if not len(recording.times):
        raise PlantwatchError("the recording has no rows to replay")
    if not recording.zoned:
        log.info("The recording's times have no zone, so they are served as UTC.")
    return recording
