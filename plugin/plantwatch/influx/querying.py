"""Asking InfluxQL at `/query`, which InfluxDB 1.x, 2.x and 3.x all answer."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

import orjson
import urllib3
from urllib3.exceptions import HTTPError, NewConnectionError, SSLError
from urllib3.exceptions import TimeoutError as HTTPTimeout

from plantwatch.errors import PlantwatchError
from plantwatch.influx.connection import InfluxConnection

_LEAST_PATIENCE = 120.0  # seconds; a query over months takes far longer than a write


class Series(NamedTuple):
    name: str
    tags: dict[str, str]
    columns: list[str]
    rows: list[list[Any]]
    """Times are nanoseconds since 1970."""


class Querier:
    def __init__(self, connection: InfluxConnection) -> None:
        self.name = f"influxdb {urlsplit(connection.url).netloc}"
        # Only a chunked reply is sure to be whole: a server may cut any other short.
        options = {"db": connection.query_database, "epoch": "ns", "chunked": "true"}
        if connection.retention_policy:
            options["rp"] = connection.retention_policy
        self._url = f"{connection.url}/query?{urlencode(options)}"
        self._patience = max(connection.timeout, _LEAST_PATIENCE)
        headers = connection.headers()
        self._secrets = [header.partition(" ")[2] for header in headers.values()]
        self._pool = urllib3.PoolManager(
            headers=headers,
            timeout=urllib3.Timeout(connect=connection.timeout, read=self._patience),
            retries=False,  # which also keeps it from following a redirect
            ca_certs=str(connection.ca_file) if connection.ca_file else None,
        )

    def ask(self, statement: str) -> Iterator[Series]:
        """The result of one statement. A long series comes in several successive parts."""
        reply = self._post(statement)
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

    def _post(self, statement: str) -> urllib3.BaseHTTPResponse:
        try:
            return self._pool.request_encode_body(
                "POST", self._url, {"q": statement}, encode_multipart=False
            )
        except NewConnectionError as error:
            cause = f"cannot connect: {getattr(error.__cause__, 'strerror', 'no such host')}"
        except HTTPTimeout:
            cause = "no reply in time; a longer `timeout` allows a slow query"
        except SSLError as error:
            cause = f"TLS failed: {error}"
        except (HTTPError, OSError):
            cause = "the connection was lost"
        raise PlantwatchError(f"{self.name}: {cause}")

    def _refusal(self, status: int, text: str) -> PlantwatchError:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        text = "".join(filter(str.isprintable, text))[:300]
        if status in (401, 403):
            text = f"the credentials were refused, or may not read ({text})"
        return PlantwatchError(f"{self.name}: {text}" + (f" (HTTP {status})" * (status != 200)))
