"""The InfluxDB sink."""

import json
import logging
import re
from contextlib import suppress

from plantwatch.config import Config
from plantwatch.errors import PlantwatchError
from plantwatch.influx.http import explained, quoted_reply
from plantwatch.influx.settings import InfluxSinkSettings
from plantwatch.live.sink import Health, Layout, Parcel, Refused, SpooledSink
from plantwatch.results import Results
from plantwatch_connectors.influxdb.transport import Reply, Version1, Version2

# Any other 400, such as a proxy's, says nothing against the points, so they are kept.
_ABOUT_POINTS = re.compile(r"partial write|pars(e|ing)|field type|column type|line protocol")
log = logging.getLogger(__name__)


class InfluxSink(SpooledSink):
    def __init__(self, settings: InfluxSinkSettings, config: Config) -> None:
        self.name = settings.name
        self._settings, self._config = settings, config
        self._transport: Version1 | Version2 | None = None
        self._headers = settings.headers()

    def start(self, layout: Layout) -> None:
        from plantwatch.influx.points import Encoder  # it needs numba, which `check` does not

        self._encoder = Encoder(self._config, layout, self._settings)

    def encode(self, results: Results) -> list[Parcel]:
        return self._encoder.encode(results)

    def encode_health(self, health: Health) -> list[Parcel]:
        return self._encoder.encode_health(health)

    def encode_rest(self) -> list[Parcel]:
        return self._encoder.rest()

    def deliver(self, payload: bytes) -> None:
        if not payload:
            return
        reply = self._post(payload)
        if (
            self._lacks_database(reply)
            and (reply := self._post(payload, create=True)).status == 204
        ):
            log.info("Created the InfluxDB database %s.", self._settings.database)
        if reply.status in (413, 422) or (reply.status == 400 and _ABOUT_POINTS.search(reply.text)):
            dropped = re.search(r"partial write.*dropped=([1-9]\d*)", reply.text)
            raise Refused(self._reason(reply), int(dropped[1]) if dropped else None)
        self._check(reply)

    def probe(self) -> None:
        """A write of no points, which tests the address, the credentials and the database."""
        reply = self._post(b"\n")
        if self._lacks_database(reply):
            log.info("%s: `watch` will create the database %s.", self.name, self._settings.database)
        elif not (reply.status == 400 and re.search("requires points|empty|no data", reply.text)):
            self._check(reply)

    def load(self, tags: int, checks: int) -> list[str]:
        series, points = self._settings.load(self._config.plant.period_ns, tags, checks)
        return [f"about {series:,} series and {points:,} points a day; more around alarms"]

    def close(self) -> None:
        if self._transport:
            self._transport.close()
        self._transport = None

    def _post(self, payload: bytes, create: bool = False) -> Reply:
        if self._transport is None:  # secrets are read again, so a renewed token file is used
            self._headers = self._settings.headers()
            self._transport = (Version2 if self._settings.bucket else Version1)(self._settings)
        with explained(f"no reply within {self._settings.timeout:g} s"):
            if create and isinstance(self._transport, Version1):
                self._transport.create_database()
            return self._transport.write(payload)

    def _lacks_database(self, reply: Reply) -> bool:
        return bool(self._settings.database) and "database not found" in reply.text

    def _check(self, reply: Reply) -> None:
        # A login page answers 200; InfluxDB answers a write with 204.
        if reply.status == 204:
            return
        self.close()
        if reply.status in (401, 403):
            secret = "user or password" if self._settings.database else "token"
            raise PlantwatchError(f"the {secret} was refused ({self._reason(reply)})")
        hint = ""
        if reply.status == 404 and "page not found" in reply.text:
            hint = "; InfluxDB 1.x takes `database`, and 2.x and 3.x take `bucket`"
        raise PlantwatchError(self._reason(reply) + hint)

    def _reason(self, reply: Reply) -> str:
        text = reply.text
        with suppress(ValueError, AttributeError):
            document = json.loads(text)
            text = str(document.get("message") or document.get("error") or text)
        text = quoted_reply(text, self._headers)
        return f"HTTP {reply.status}: {text}" if reply.status else text
