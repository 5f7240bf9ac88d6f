"""The one connection to a device. It can send the four read requests, and nothing else."""

import asyncio
import time
from collections.abc import Sequence

from pymodbus.client import AsyncModbusTcpClient
from pymodbus.exceptions import ModbusException

from plantwatch_connectors.modbus.plan import Read
from plantwatch_connectors.modbus.points import BIT_TABLES

_EXCEPTIONS = {
    1: "illegal function",
    2: "illegal address",
    3: "illegal value",
    4: "device failure",
    5: "busy",
    6: "busy",
    10: "no path through the gateway",
    11: "no reply behind the gateway",
}
_ABOUT_THE_UNIT = (5, 6, 10, 11)


class Unreachable(Exception):
    """There is no connection."""


class UnitDown(Exception):
    """A unit gave no usable reply."""


class Refused(Exception):
    """A unit answered that it cannot serve this read."""


class Link:
    def __init__(self, host: str, port: int, timeout: float, pause: float) -> None:
        self._host, self._port, self._timeout, self._pause = host, port, timeout, pause
        self._client: AsyncModbusTcpClient | None = None
        self._last_reply = 0.0
        self.connections = 0
        """How many have been made."""
        self.is_unreachable = False

    @property
    def connected(self) -> bool:
        return self._client is not None and self._client.connected

    async def _connect(self) -> AsyncModbusTcpClient:
        if self._client is None or not self._client.connected:
            await self.close()
            client = AsyncModbusTcpClient(
                self._host, port=self._port, timeout=self._timeout, retries=0, reconnect_delay=0
            )
            self.is_unreachable = not await client.connect()
            if self.is_unreachable:
                raise Unreachable
            self._client, self.connections = client, self.connections + 1
        return self._client

    async def request(self, read: Read) -> Sequence[int]:
        """The registers or bits of one read."""
        if self._pause:
            await asyncio.sleep(self._last_reply + self._pause - time.monotonic())
        client = await self._connect()
        send = {
            "coil": client.read_coils,
            "discrete": client.read_discrete_inputs,
            "holding": client.read_holding_registers,
            "input": client.read_input_registers,
        }[read.table]
        try:
            reply = await send(read.address, count=read.count, device_id=read.unit)
        except (ModbusException, OSError):
            await self.close()  # so that a late reply cannot answer a later request
            raise UnitDown(f"no reply within {self._timeout:g} s") from None
        finally:
            self._last_reply = time.monotonic()
        if reply.isError():
            code = getattr(reply, "exception_code", 0)
            cause = _EXCEPTIONS.get(code, f"exception {code}")
            raise UnitDown(cause) if code in _ABOUT_THE_UNIT else Refused(cause)
        bits = read.table in BIT_TABLES
        words = reply.bits if bits else reply.registers
        if len(words) != (-(-read.count // 8) * 8 if bits else read.count):
            await self.close()
            raise UnitDown("a reply of the wrong length")
        return words[: read.count]

    async def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None
            await asyncio.sleep(0)  # the socket closes on the loop's next turn
