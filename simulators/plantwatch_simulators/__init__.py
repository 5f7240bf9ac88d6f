"""The virtual PLC, synthetic plants, attacks and the demo."""
