"""The boiler's physics and its PI controllers, one second a step.

A pump feeds the return tank through the pressure valve and then the level valve. The tank drains
by gravity through the outflow valve. Water from a tank with a thermostat heats the exchanger.
Gains, valve sizes and noise were fitted roughly to an hour of normal running of the real testbed.
"""

import math

import numpy as np

from plantwatch.arrays import Floats, compiled

PRESSURE, LEVEL, FLOW, HEAT = range(4)  # the loops, and the first four valves and sensors
BYPASS, TRIM = 4, 5  # the other valves
INFLOW, HEATING_FLOW, HEATING_PRESSURE, HEATING_TANK = range(4, 8)  # the other sensors
DEMAND, COMMAND, POSITION, SENSOR = 5, 9, 15, 21  # where each group of columns starts
DRAWS = 25  # standard normal numbers a step: 8 sensors, 6 valves, 3 disturbances, 8 sensors again

NOISE = np.array([0.002, 0.06, 2.7, 0.009, 27.0, 6.0, 0.003, 0.009])
_RESOLUTION = np.array([0.0002, 0.05, 0.3, 0.0153, 0.9, 0.5, 0.0008, 0.0153])
_STICTION = np.array([1.0, 0.8, 0.75, 1.0, 1.0, 1.0])  # % of travel
_ZERO_ERROR = np.array([0.55, -0.05, 0.65, 0.26, -1.9, 0.005])  # of the position transmitters
_STROKE = 3.0  # % a second
_PUMP_HEAD = 2.1  # bar
_TANK_AREA = 0.139  # m2
_UNMETERED = 420.0  # l/h that pass the inflow meter by; the real one also reads below the outflow
_AMBIENT = 26.0  # degrees C


@compiled
def run_boiler(values: Floats, draws: Floats, pushes: Floats) -> None:
    """Fill in `values`, whose first five columns hold the setpoints and the turbine's power.

    `pushes` is what an attacker adds to each loop's setpoint (columns 0 to 3) and output (4 to 7).
    The heating loop often rests on a limit, so a push on it is turned round, in place, to point
    away from the nearer one.
    """
    output = np.array([36.0, 19.6, 53.6, 10.0])
    position = np.array([36.0, 19.6, 53.6, 10.0, 40.0, 12.0])
    target = position.copy()
    true = np.array([1.065, values[0, LEVEL], 1110.0, 35.8, 690.0, 400.0, 0.5, 36.8])
    read = true.copy()
    error, before = np.zeros(5), np.zeros(5)
    heat_demand, heater, head, drain, ambient, turn = 14.0, 0.0, 0.0, 0.0, 0.0, 1.0
    heater_on = False

    for step in range(len(values)):
        row, draw, push = values[step], draws[step], pushes[step]
        if step and pushes[step - 1, HEAT] == 0 and pushes[step - 1, 4 + HEAT] == 0:
            turn = -1.0 if heat_demand > 50 else 1.0
        push[HEAT] = turn * abs(push[HEAT])
        push[4 + HEAT] = turn * abs(push[4 + HEAT])

        # Controllers, in velocity form. They act on the previous second's readings.
        row[DEMAND] = row[PRESSURE] + 0.00296 * row[4]
        row[DEMAND + 1] = row[HEAT] + 0.5 + 0.00987 * row[4]
        for loop in range(5):
            before[loop] = error[loop]
        error[PRESSURE] = row[DEMAND] + push[PRESSURE] - read[PRESSURE]
        error[LEVEL] = row[LEVEL] + push[LEVEL] - read[LEVEL]
        error[FLOW] = row[FLOW] + push[FLOW] - read[FLOW]
        error[HEAT] = row[DEMAND + 1] + push[HEAT] - read[HEAT]
        heat_demand += 0.41 * (error[HEAT] - before[HEAT]) + 0.1 * error[HEAT]
        heat_demand = min(max(heat_demand, 0.0), 100.0)
        row[DEMAND + 2] = heat_demand
        row[DEMAND + 3] = 30 + 28.6 * heat_demand
        error[4] = row[DEMAND + 3] - read[HEATING_FLOW]
        drain_move = 0.035 * (error[FLOW] - before[FLOW]) + 0.003 * error[FLOW]
        output[FLOW] += drain_move
        output[PRESSURE] += 2.5 * (error[PRESSURE] - before[PRESSURE]) + 0.51 * error[PRESSURE]
        output[LEVEL] += 0.4 * (error[LEVEL] - before[LEVEL]) + 0.007 * error[LEVEL]
        output[LEVEL] += 0.45 * drain_move
        output[HEAT] += 0.002 * (error[4] - before[4]) + 0.0006 * error[4]
        for loop in range(4):
            output[loop] = min(max(output[loop], 0.0), 100.0)
            row[COMMAND + loop] = min(max(output[loop] + push[4 + loop], 0.0), 100.0)
        row[COMMAND + BYPASS] = min(max(150 - 8 * row[COMMAND + HEAT], 0.0), 100.0)
        row[COMMAND + TRIM] = 12.0

        # A valve sticks until its command is far enough away, and then slips towards it.
        for valve in range(6):
            friction = _STICTION[valve] * math.exp(0.15 * draw[8 + valve])
            if abs(row[COMMAND + valve] - target[valve]) > friction:
                target[valve] = row[COMMAND + valve]
            position[valve] += min(max(0.6 * (target[valve] - position[valve]), -_STROKE), _STROKE)
            shown = position[valve] + _ZERO_ERROR[valve] + 0.003 * draw[8 + valve]
            row[POSITION + valve] = np.rint(shown / 0.00763) * 0.00763

        # Disturbances that nothing measures: the pump's head, the drain's resistance, the room.
        head += -head / 900 + 0.0003 * draw[14]
        drain += -drain / 3000 + 0.00008 * draw[15]
        ambient += -ambient / 20000 + 0.008 * draw[16]

        # Two orifices in series fix the pressure between them, and the flow through them.
        upstream = 13.3 * (position[PRESSURE] + position[TRIM] + 34)
        downstream = 40.9 * (position[LEVEL] + 6.7)
        pressure = _PUMP_HEAD * (1 + head) * upstream**2 / (upstream**2 + downstream**2)
        true[PRESSURE] += 0.5 * (pressure - true[PRESSURE])
        inflow = downstream * math.sqrt(true[PRESSURE])
        outflow = 0.7277 * (1 + drain) * position[FLOW] * math.sqrt(true[LEVEL] + 410)
        true[LEVEL] = min(max(true[LEVEL] + (inflow - outflow) / 3600 / _TANK_AREA, 0.0), 720.0)
        true[FLOW] += 0.5 * (outflow - true[FLOW])
        true[INFLOW] += 0.5 * (inflow - _UNMETERED - true[INFLOW])

        heating = 30 + 2845 * (1 - math.exp(-((position[HEAT] / 25) ** 2)))
        true[HEATING_FLOW] += 0.4 * (heating - true[HEATING_FLOW])
        opening = (position[BYPASS] + 0.85 * position[HEAT]) / 100
        true[HEATING_PRESSURE] += 0.5 * (2.5 / (1 + 11 * opening**2) - true[HEATING_PRESSURE])
        heater_on = true[HEATING_TANK] < (40.0 if heater_on else 35.0)
        heater += ((0.013 if heater_on else 0.0) - heater) / 60
        exchange = 0.0012 * true[HEATING_FLOW] / 2875 * (true[HEATING_TANK] - true[HEAT])
        room = _AMBIENT + ambient
        true[HEAT] += exchange - 3e-5 * inflow / 1110 * (true[HEAT] - room)
        true[HEATING_TANK] += heater - 2 * exchange - 2e-5 * (true[HEATING_TANK] - room)

        # The historian samples at other instants than the controllers, so it sees other noise.
        for sensor in range(8):
            read[sensor] = true[sensor] + NOISE[sensor] * draw[17 + sensor]
            noisy = max(true[sensor] + NOISE[sensor] * draw[sensor], 0.0)
            row[SENSOR + sensor] = np.rint(noisy / _RESOLUTION[sensor]) * _RESOLUTION[sensor]
