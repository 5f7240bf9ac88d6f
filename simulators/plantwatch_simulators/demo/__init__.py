"""`demo`: train, serve over Modbus, watch and report, with nothing to set up."""
