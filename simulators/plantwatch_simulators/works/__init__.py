"""A synthetic water treatment works, with the ordinary behaviour that upsets detectors."""

from plantwatch_simulators.works.simulation import simulate_works

__all__ = ["simulate_works"]
