"""`score --backfill`: past results into InfluxDB, beside what the watcher has written.

A step that holds any of this plant's points is left alone, and nothing is written that an alert
rule reads.
"""

import logging
import time
from dataclasses import dataclass, replace

import numpy as np

from plantwatch.alignment import lateness_ns
from plantwatch.arrays import Bools, Ints
from plantwatch.config import Config, Entry
from plantwatch.detectors.contract import Scores
from plantwatch.durations import SECOND
from plantwatch.engine import Engine
from plantwatch.errors import PlantwatchError
from plantwatch.influx import schema
from plantwatch.influx.points import Encoder
from plantwatch.influx.querying import Querier
from plantwatch.influx.quoting import quote_string, stored_name
from plantwatch.influx.settings import InfluxSinkSettings
from plantwatch.live.sink import Parcel, Refused, SpooledSink
from plantwatch.live.spool import pieces
from plantwatch.live.watch import layout_of
from plantwatch.results import Results

_LOAD = 500_000  # bytes in one write
_STEPWISE = {schema.PLANT: "score", schema.ALARM: "end", schema.SCORE: "score", schema.TAG: "value"}
log = logging.getLogger(__name__)


@dataclass
class Backfilled:
    written: int = 0
    """Steps."""
    left: int = 0
    """Steps that were left alone, because they have points or a watcher may yet write them."""
    refused: int = 0
    """Points that the database would not take."""


class Backfill:
    """Takes an engine's results in order, and writes them to the config's first InfluxDB sink."""

    def __init__(self, config: Config, engine: Engine) -> None:
        entry, settings = _influx_sink(config)
        self.counts = Backfilled()
        self._config = config
        self._sink: SpooledSink = entry.plugin.load()(settings, config)
        self._querier = Querier(settings)
        self._encoder = Encoder(config, layout_of(engine), settings, backfill=True)
        self._alarms: set[int] = set()  # by start: those that are this backfill's to write
        self._described = False

    def write(self, results: Results, zoned: bool) -> None:
        if not zoned:
            raise PlantwatchError(
                f"{self._config.path}: the history's times have no zone, so they cannot go to "
                'InfluxDB; set [plant] timezone, such as "UTC" or "Europe/Berlin"'
            )
        if not self._described:
            # Dated before any running watcher's own, which must stay the one that is shown.
            self._deliver(self._encoder.describe(time.time_ns() - 2 * 86400 * SECOND))
            self._described = True
        scored = ~np.isnan(results.score)
        free = scored & self._free(results.times) if scored.any() else scored
        self.counts.written += int(free.sum())
        self.counts.left += int((scored & ~free).sum())
        self._alarms.update(one.start for one in results.alarms if one.start in results.times[free])
        # Never open: no one would close it, and the Overview would show it for ever.
        alarms = [replace(one, open=False) for one in results.alarms if one.start in self._alarms]
        self._deliver(self._encoder.encode(replace(_rows(results, free), alarms=alarms)))

    def finish(self) -> Backfilled:
        self._deliver(self._encoder.rest())
        self._sink.close()
        return self.counts

    def _free(self, times: Ints) -> Bools:
        plant = self._config.plant
        period = plant.period_ns
        under_way = time.time_ns() - 60 * SECOND - period - lateness_ns(plant)
        free: Bools = times < under_way
        for measurement, field in _STEPWISE.items():
            if not free.any():
                break
            statement = (
                f'SELECT count("{field}") FROM "{measurement.name}" '
                f'WHERE "plant" = {quote_string(stored_name(plant.name))} '
                f"AND time >= {times[0]} AND time < {times[-1] + period} "
                f"GROUP BY time({period}ns) fill(none)"
            )
            found = self._querier.ask(statement)
            free &= ~np.isin(times, [at for part in found for at, count in part.rows if count])
        return free

    def _deliver(self, parcels: list[Parcel]) -> None:
        for parcel in parcels:
            for piece in pieces(parcel.payload, _LOAD):
                self._send(piece)

    def _send(self, payload: bytes) -> None:
        try:
            self._sink.deliver(payload)
        except Refused as refusal:
            if refusal.points is None:
                raise PlantwatchError(f"{self._sink.name}: {refusal}") from None
            if not self.counts.refused:
                log.warning("%s refuses points: %s", self._sink.name, refusal)
            self.counts.refused += refusal.points
        except PlantwatchError as error:
            raise PlantwatchError(f"{self._sink.name}: {error}") from None


def _influx_sink(config: Config) -> tuple[Entry, InfluxSinkSettings]:
    for entry in config.sinks:
        if isinstance(entry.settings, InfluxSinkSettings):
            return entry, entry.settings
    raise PlantwatchError(f'{config.path}: a backfill needs a [[sinks]] entry of type "influxdb"')


def _rows(results: Results, rows: Bools) -> Results:
    detectors = {
        name: Scores(one.score[rows], {key: plane[rows] for key, plane in one.fields.items()})
        for name, one in results.detectors.items()
    }
    return replace(
        results,
        times=results.times[rows],
        values=results.values[rows],
        score=results.score[rows],
        alarm=results.alarm[rows],
        suspects=results.suspects[rows],
        detectors=detectors,
    )
