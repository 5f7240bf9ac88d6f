"""Posting line protocol: to 1.x at `/write`, and to 2.x and 3.x through influxdb-client."""

from typing import NamedTuple
from urllib.parse import urlencode

from plantwatch.influx.connection import InfluxConnection
from plantwatch.influx.http import open_pool
from plantwatch.influx.quoting import quote_identifier


class Reply(NamedTuple):
    status: int
    text: str


class Version1:
    def __init__(self, settings: InfluxConnection) -> None:
        self._settings = settings
        self._pool = open_pool(settings, settings.timeout)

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
        from influxdb_client import InfluxDBClient, WriteService

        self._bucket = settings.bucket
        self._client = InfluxDBClient(
            settings.url,
            settings.token(),
            org=settings.org or "-",  # 3.x ignores it, but the client insists on one
            timeout=round(1000 * settings.timeout),
            ssl_ca_cert=str(settings.ca_file) if settings.ca_file else None,
        )
        # Not `write_api`, which takes a login page's 200 for success and hides the status.
        self._service = WriteService(self._client.api_client)

    def write(self, payload: bytes) -> Reply:
        from influxdb_client.rest import ApiException

        try:
            reply = self._service.post_write(
                self._client.org,
                self._bucket,
                payload,
                precision="ns",
                content_type="text/plain; charset=utf-8",
                _preload_content=False,
            )
            status, body = reply.status, reply.data
        except ApiException as error:
            status, body = error.status or 0, error.body or error.reason or ""
        return Reply(status, body.decode(errors="replace") if isinstance(body, bytes) else body)

    def close(self) -> None:
        self._client.close()
