"""A Modbus/TCP server on loopback, whose registers show one row of a recording at a time."""

import asyncio
import logging
from typing import Any, cast

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusControlBlock
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from plantwatch.config import Config
from plantwatch.errors import PlantwatchError, counted
from plantwatch.history.recording import Recording
from plantwatch_connectors.modbus.points import FUNCTIONS
from plantwatch_connectors.modbus.settings import ModbusSettings
from plantwatch_connectors.network import is_loopback
from plantwatch_simulators.replay.memory import Memory
from plantwatch_simulators.replay.outlet import Outlet

log = logging.getLogger(__name__)
_TABLES = {code: table for table, code in FUNCTIONS.items()}


class VirtualPlc(Outlet):
    """In `lockstep`, a row has been read once a client has read the clock, data, and the clock."""

    def __init__(
        self, settings: ModbusSettings, config: Config, recording: Recording, *, lockstep: bool
    ) -> None:
        self._memory = Memory(settings, config, recording)
        self._settings, self._lockstep = settings, lockstep
        self._host = settings.host if is_loopback(settings.host) else "127.0.0.1"
        self._row, self._words = 0, self._memory.row(0)
        self._clock_was_read = self._data_was_read = self._is_new_reader = False
        self._was_read = asyncio.Event()
        self._clients = 0
        self._server: ModbusTcpServer | None = None
        self._control = ModbusControlBlock()

    async def open(self) -> None:
        address = (self._host, self._settings.port)
        nothing = SimDevice(0, SimData(0, datatype=DataType.REGISTERS))
        server = ModbusTcpServer(nothing, address=address, trace_connect=self._connection_changed)
        server.context = cast(Any, self)  # pymodbus's own store cannot swap a whole row at once
        if not await server.listen():
            raise PlantwatchError(
                f"cannot listen on {self._host}:{address[1]}: the port is in use, or is below "
                "1024 and needs privileges; choose another `port`, such as 5020"
            )
        self._server = server
        if self._host != self._settings.host:
            log.warning('A replay stays on loopback: set host = "127.0.0.1" to watch it.')
        waits = "; each row waits until it has been read" if self._lockstep else ""
        tags = counted(self._memory.tags, "tag")
        log.info("Serving %s over Modbus/TCP on %s:%d%s.", tags, *address, waits)

    async def show(self, row: int) -> bool:
        if row != self._row:
            self._row, self._words = row, self._memory.row(row)
            self._clock_was_read = self._data_was_read = False
            self._was_read.clear()
        if not self._lockstep:
            return False
        await self._was_read.wait()
        is_new, self._is_new_reader = self._is_new_reader, False
        return is_new

    async def finish(self) -> None:
        await asyncio.sleep(0.05)  # for the last reply to leave

    async def close(self) -> None:
        if self._server is not None:
            await self._server.shutdown()

    def _connection_changed(self, connected: bool) -> None:
        self._clients = max(0, self._clients + (1 if connected else -1))
        self._is_new_reader |= connected
        if not self._clients:  # a poll that was cut off does not count
            self._clock_was_read = self._data_was_read = False

    # What pymodbus asks of a data store, under its names.

    async def async_getValues(
        self, unit: int, function: int, address: int, count: int = 1
    ) -> list[int] | ExcCodes:
        if function not in _TABLES:
            return ExcCodes.ILLEGAL_FUNCTION
        if unit not in self._memory.units:
            return ExcCodes.GATEWAY_NO_RESPONSE
        place = self._memory.find(unit, _TABLES[function], address, count)
        if place is None:
            return ExcCodes.ILLEGAL_ADDRESS
        if place != self._memory.clock:
            self._data_was_read |= self._clock_was_read
        elif self._data_was_read:
            self._clock_was_read = self._data_was_read = False
            self._was_read.set()
        else:
            self._clock_was_read = True
        return cast(list[int], self._words[place].tolist())

    async def async_setValues(self, *request: object) -> ExcCodes:
        return ExcCodes.ILLEGAL_FUNCTION

    def getMCB(self, unit: int) -> ModbusControlBlock:
        return self._control
