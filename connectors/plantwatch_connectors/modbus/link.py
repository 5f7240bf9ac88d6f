"""The one connection to a device. It can send the four read requests, and nothing else.

pymodbus builds and frames the messages. Its client is not used: that passes each request through
an event loop and unpacks each register in Python, which was most of the cost of a poll.
"""

import socket
import time
from contextlib import suppress

import numpy as np
from pymodbus.framer.base import FramerSocket
from pymodbus.pdu import DefinePDU

from plantwatch_connectors.modbus.codec import Words
from plantwatch_connectors.modbus.plan import Read
from plantwatch_connectors.modbus.points import BIT_TABLES, FUNCTIONS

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
        self.connections = 0
        """How many have been made."""
        self.problem = ""
        """Why the last try at connecting failed."""
        self._address, self._timeout, self._pause = (host, port), timeout, pause
        self._socket: socket.socket | None = None
        self._framer = FramerSocket(False, None)
        self._transaction = 0
        self._last_reply = 0.0

    @property
    def connected(self) -> bool:
        return self._socket is not None

    def request(self, read: Read) -> Words:
        """The registers or bits of one read."""
        if self._pause:
            time.sleep(max(0.0, self._last_reply + self._pause - time.monotonic()))
        try:
            reply = self._ask(read)
        except OSError as error:
            self.close()  # so that a late reply cannot answer a later request
            late = isinstance(error, TimeoutError)
            raise UnitDown(f"no reply within {self._timeout:g} s" if late else "hung up") from None
        finally:
            self._last_reply = time.monotonic()
        function, bits = FUNCTIONS[read.table], read.table in BIT_TABLES
        if len(reply) == 3 and reply[1] == function | 0x80:
            cause = _EXCEPTIONS.get(reply[2], f"exception {reply[2]}")
            raise UnitDown(cause) if reply[2] in _ABOUT_THE_UNIT else Refused(cause)
        size = -(-read.count // 8) if bits else 2 * read.count
        if len(reply) != 3 + size or reply[1:3] != bytes([function, size]):
            self.close()
            raise UnitDown("a reply that does not fit the request")
        if bits:
            packed = np.frombuffer(reply, np.uint8, offset=3)
            return np.unpackbits(packed, count=read.count, bitorder="little").astype(np.uint16)
        return np.frombuffer(reply, ">u2", offset=3).astype(np.uint16)

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    def _ask(self, read: Read) -> bytes:
        if self._socket is not None:
            with suppress(ConnectionError):  # many devices close a connection that is idle
                return self._exchange(self._socket, read)
            self.close()
        try:
            self._socket = socket.create_connection(self._address, self._timeout)
        except OSError as error:
            self.problem = f"cannot connect: {error.strerror or error}"
            raise Unreachable from None
        self.problem, self.connections = "", self.connections + 1
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._exchange(self._socket, read)

    def _exchange(self, connection: socket.socket, read: Read) -> bytes:
        """The reply from its unit's number on; empty if it is not the reply to this request."""
        self._transaction = self._framer.next_transaction_id(self._transaction)
        request = DefinePDU.pdu_table[FUNCTIONS[read.table]](True, read.unit, self._transaction)
        request.address, request.count = read.address, read.count
        connection.sendall(self._framer.buildFrame(request))
        received, used, deadline = b"", 0, time.monotonic() + self._timeout
        while not used:
            if received and time.monotonic() > deadline:
                raise TimeoutError
            if not (piece := connection.recv(1024)):
                raise ConnectionResetError
            received += piece
            used, unit, transaction, reply = self._framer.intern_decode(received)
        # Some gateways echo no transaction number, and unit 0 is answered by whoever is there.
        ours = transaction in (0, self._transaction) and read.unit in (0, unit)
        return reply if ours and used == len(received) else b""
