"""Timestamps in messages."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from plantwatch.durations import SECOND
from plantwatch.readings import NUMBER
from plantwatch_connectors.mqtt.batch import LATEST, Malformed

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NUMBER = re.compile(NUMBER)
_UNREADABLE = "a timestamp is neither ISO 8601 nor a count since 1970"


class Stamps:
    def __init__(self, timezone: str | None) -> None:
        self._zone = ZoneInfo(timezone) if timezone else None
        self._last: tuple[object, int, int] = (object(), 0, 0)

    def parse(self, stamp: object, arrival: int) -> int:
        """Nanoseconds since 1970, from ISO 8601 or from seconds, ms, us or ns since then.

        >>> stamps = Stamps(None)
        >>> {stamps.parse(t, 0) for t in ("2019-09-11T22:00:00+02:00", 1568232000, 1568232e6)}
        {1568232000000000000}
        """
        if stamp is None:
            return arrival
        if stamp == self._last[0] and arrival - self._last[2] < 60 * SECOND:
            return self._last[1]
        try:
            time = self._parse(stamp, arrival)
        except (ValueError, OverflowError):
            raise Malformed(_UNREADABLE, "timestamp") from None
        if abs(time) > LATEST:
            raise Malformed("a timestamp is centuries away", "timestamp")
        self._last = (stamp, time, arrival)
        return time

    def _parse(self, stamp: object, arrival: int) -> int:
        if isinstance(stamp, str) and len(stamp) < 64:
            text = stamp.strip()
            if not _NUMBER.fullmatch(text):
                return self._from_text(text, arrival)
            stamp = int(text) if text.isdigit() else float(text)
        if isinstance(stamp, bool) or not isinstance(stamp, int | float):
            raise ValueError
        # Each unit's range ends in the year 5138, and the next one's begins in 1973.
        unit = next((10**n for n in (9, 6, 3) if abs(stamp) < 10 ** (20 - n)), 1)
        return stamp * unit if isinstance(stamp, int) else round(stamp * unit / 1000) * 1000

    def _from_text(self, text: str, arrival: int) -> int:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is not None:
            return _nanoseconds(moment)
        if self._zone is None:
            raise Malformed("timestamps carry no zone; set `timezone` under [plant]", "timestamp")
        # In the hour that autumn repeats, the reading nearer to now is meant.
        readings = (_nanoseconds(moment.replace(tzinfo=self._zone, fold=fold)) for fold in (0, 1))
        return min(readings, key=lambda time: abs(time - arrival))


def _nanoseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND * 1000
