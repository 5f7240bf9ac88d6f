"""Asking InfluxQL at `/query`, which InfluxDB 1.x, 2.x and 3.x all answer."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlencode

import orjson

from plantwatch.errors import PlantwatchError
from plantwatch.influx.connection import InfluxConnection
from plantwatch.influx.http import explained, open_pool, quoted_reply

_LEAST_PATIENCE = 120.0  # seconds; a query over months takes far longer than a write


class Series(NamedTuple):
    name: str
    tags: dict[str, str]
    columns: list[str]
    rows: list[list[Any]]
    """Times are nanoseconds since 1970."""


class Querier:
    def __init__(self, connection: InfluxConnection) -> None:
        self.name = connection.name
        # Only a chunked reply is sure to be whole: a server may cut any other short.
        options = {"db": connection.query_database, "epoch": "ns", "chunked": "true"}
        if connection.retention_policy:
            options["rp"] = connection.retention_policy
        self._url = f"{connection.url}/query?{urlencode(options)}"
        self._pool = open_pool(connection, max(connection.timeout, _LEAST_PATIENCE))

    def ask(self, statement: str) -> Iterator[Series]:
        """The result of one statement. A long series comes in several successive parts."""
        with explained(
            "no reply in time; a longer `timeout` allows a slow query", f"{self.name}: "
        ):
            reply = self._pool.request_encode_body(
                "POST", self._url, {"q": statement}, encode_multipart=False
            )
        for line in reply.data.strip().splitlines() or [b""]:
            try:
                document = orjson.loads(line)
                results = document.get("results", [document])
                error = next(
                    filter(None, (r.get("error") or r.get("message") for r in results)), ""
                )
            except (orjson.JSONDecodeError, AttributeError, TypeError):
                results, error = [], "the reply is not InfluxDB's"
            if error or reply.status != 200:
                raise self._refusal(reply.status, str(error))
            for series in (one for result in results for one in result.get("series") or ()):
                name, tags = series.get("name", ""), series.get("tags") or {}
                yield Series(name, tags, series["columns"], series.get("values") or [])

    def _refusal(self, status: int, text: str) -> PlantwatchError:
        text = quoted_reply(text, self._pool.headers)
        if status in (401, 403):
            text = f"the credentials were refused, or may not read ({text})"
        return PlantwatchError(f"{self.name}: {text}" + (f" (HTTP {status})" * (status != 200)))
