"""Posting line protocol: to 1.x at `/write`, and to 2.x and 3.x through influxdb-client."""

from typing import NamedTuple
from urllib.parse import urlencode

import urllib3

from plantwatch.influx.connection import InfluxConnection
from plantwatch.influx.quoting import quote_identifier


class Reply(NamedTuple):
    status: int
    text: str


class Version1:
    def __init__(self, settings: InfluxConnection) -> None:
        self._settings = settings
        self._pool = urllib3.PoolManager(
            headers=settings.headers(),
            timeout=settings.timeout,
            retries=False,  # which also keeps it from following a redirect
            ca_certs=str(settings.ca_file) if settings.ca_file else None,
        )

    def write(self, payload: bytes) -> Reply:
        query = {"db": self._settings.query_database, "precision": "n"}
        if self._settings.retention_policy:
            query["rp"] = self._settings.retention_policy
        return self._post("write", query, payload)

    def create_database(self) -> Reply:
        statement = f"CREATE DATABASE {quote_identifier(self._settings.query_database)}"
        return self._post("query", {"q": statement}, b"")

    def _post(self, path: str, query: dict[str, str], body: bytes) -> Reply:
        reply = self._pool.request("POST", f"{self._settings.url}/{path}?{urlencode(query)}", body)
        return Reply(reply.status, reply.data.decode(errors="replace"))

    def close(self) -> None:
        self._pool.clear()


class Version2:
    def __init__(self, settings: InfluxConnection) -> None:
        from influxdb_client import InfluxDBClient
        from influxdb_client.client.write_api import SYNCHRONOUS

        self._bucket = settings.bucket
        self._client = InfluxDBClient(
            settings.url,
            settings.token(),
            org=settings.org or "-",  # 3.x ignores it, but the client insists on one
            timeout=round(1000 * settings.timeout),
            ssl_ca_cert=str(settings.ca_file) if settings.ca_file else None,
        )
        # The client's own batching only logs a failure; the spool must learn of it.
        self._writer = self._client.write_api(SYNCHRONOUS)

    def write(self, payload: bytes) -> Reply:
        from influxdb_client.rest import ApiException

        try:
            self._writer.write(self._bucket, record=payload, write_precision="ns")
        except ApiException as error:
            body = error.body or error.reason or ""
            text = body.decode(errors="replace") if isinstance(body, bytes) else str(body)
            return Reply(error.status or 0, text)
        return Reply(204, "")

    def close(self) -> None:
        self._client.close()
