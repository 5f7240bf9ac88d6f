"""A Modbus/TCP device with faults on demand. It is written on raw bytes, without pymodbus."""

import socket
import socketserver
import struct
import threading
import time
from collections import namedtuple
from contextlib import suppress

Request = namedtuple("Request", "time connection unit function address count")


class Device(socketserver.ThreadingTCPServer):
    """Each register holds its own address unless `registers` says otherwise.

    `fault(request)` may give an exception code, "silence", a whole reply, or None for no fault.
    """

    allow_reuse_address = daemon_threads = True

    def __init__(self, port=0, fault=lambda request: None):
        super().__init__(("127.0.0.1", port), _Handler)
        self.port = self.server_address[1]
        self.fault, self.registers = fault, {}
        self.requests, self.connections = [], []
        self.echoes_transaction = True

    def put(self, address, data):
        words = struct.unpack(f">{len(data) // 2}H", data)
        self.registers.update(enumerate(words, address))

    def answer(self, request):
        fault = self.fault(request)
        if fault == "silence" or isinstance(fault, bytes):
            return fault
        if fault:
            return bytes([request.function | 0x80, fault])
        addresses = range(request.address, request.address + request.count)
        data = b"".join(struct.pack(">H", self.registers.get(n, n)) for n in addresses)
        return bytes([request.function, len(data)]) + data

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        device = self.server
        device.connections.append(self.connection)
        number = len(device.connections)
        with suppress(OSError):
            while len(header := self.rfile.read(7)) == 7:
                transaction, _, length, unit = struct.unpack(">HHHB", header)
                fields = struct.unpack(">BHH", self.rfile.read(length - 1)[:5])
                device.requests.append(request := Request(time.monotonic(), number, unit, *fields))
                if (reply := device.answer(request)) != "silence":
                    transaction *= device.echoes_transaction
                    head = struct.pack(">HHHB", transaction, 0, len(reply) + 1, unit)
                    self.wfile.write(head + reply)
