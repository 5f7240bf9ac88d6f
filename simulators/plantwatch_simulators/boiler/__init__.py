"""A synthetic boiler at 1 Hz, modelled on process P1 of the HAI testbed."""

from plantwatch_simulators.boiler.simulation import simulate_boiler

__all__ = ["simulate_boiler"]
