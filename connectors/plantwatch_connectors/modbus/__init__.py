"""The Modbus/TCP source."""
