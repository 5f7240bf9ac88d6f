"""The datasource, from the settings of the watcher's sink. It names secrets and holds none."""

import re
from pathlib import Path
from typing import Any

from plantwatch.errors import PlantwatchError
from plantwatch.influx.connection import InfluxConnection
from plantwatch.settings import read_text
from plantwatch_grafana.escaping import unexpanded

UID = "plantwatch"


def datasource(connection: InfluxConnection) -> dict[str, Any]:
    plain: dict[str, Any] = {"dbName": unexpanded(connection.query_database), "httpMode": "POST"}
    secure = {}
    entry: dict[str, Any] = {
        "name": "plantwatch",
        "uid": UID,
        "orgId": 1,
        "type": "influxdb",
        "access": "proxy",
        "url": unexpanded(connection.url),
        "jsonData": plain | {"version": "InfluxQL"},
    }
    if token := _reference("token", connection.token_env, connection.token_file):
        entry["jsonData"]["httpHeaderName1"] = "Authorization"
        secure["httpHeaderValue1"] = f"Token {token}"
    if connection.username:
        entry |= {"basicAuth": True, "basicAuthUser": unexpanded(connection.username)}
    if password := _reference("password", connection.password_env, connection.password_file):
        secure["basicAuthPassword"] = password
    if connection.ca_file:
        entry["jsonData"]["tlsAuthWithCACert"] = True
        secure["tlsCACert"] = _certificates(connection.ca_file)
    if secure:
        entry["secureJsonData"] = secure
    return {"apiVersion": 1, "datasources": [entry]}


def _reference(key: str, env: str | None, file: Path | None) -> str | None:
    """What Grafana replaces with the secret. A secret pasted in place of a name is not repeated."""
    if env is not None:
        if not re.fullmatch(r"[A-Za-z_]\w{0,63}", env, re.ASCII):
            raise PlantwatchError(f"influxdb {key}_env: should be an environment variable's name")
        return f"${env}"  # `${NAME}` would be expanded twice, spoiling a secret with a $ in it
    if file is not None:
        if not file.is_file():
            raise PlantwatchError(f"influxdb {key}_file: there is no such file")
        return f"$__file{{{file.absolute()}}}"
    return None


def _certificates(path: Path) -> str:
    """Only the certificates, since a PEM file may hold a private key too."""
    pattern = r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----"
    if found := re.findall(pattern, read_text(path)):
        return "\n".join(found) + "\n"
    raise PlantwatchError(f"{path}: holds no PEM certificate")
