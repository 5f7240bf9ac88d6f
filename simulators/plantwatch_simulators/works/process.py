"""The works' physics and control, one minute a step.

River water is pumped to a clarifier, filtered, chlorinated in a contact tank and stored in a
clearwell, from which the town draws. The numbers are plausible, and come from no real plant.
"""

import math

import numpy as np

from plantwatch.arrays import Bools, Floats, compiled
from plantwatch_simulators.synthetic import tag_table

PERIOD = 60
DAY = 1440  # steps
DRAWS = 20  # standard normal numbers a step

TAGS = tag_table(
    ("P101A_RUN", "", "Raw water pump A is running"),
    ("P101B_RUN", "", "Raw water pump B is running"),
    ("P101_SPEED", "%", "Speed of the duty raw water pump"),
    ("P101A_AMPS", "A", "Pump A motor current"),
    ("P101B_AMPS", "A", "Pump B motor current"),
    ("P101A_HOURS", "h", "Pump A running hours"),
    ("P101B_HOURS", "h", "Pump B running hours"),
    ("FIT101", "m3/h", "Raw water flow"),
    ("FQ101", "m3", "Raw water total, which rolls over at 65536"),
    ("AIT101", "NTU", "Raw water turbidity, every 3 minutes"),
    ("TIT101", "°C", "Raw water temperature"),
    ("FIT102", "l/h", "Coagulant dosing flow"),
    ("LIT201", "m", "Clarifier outlet channel level"),
    ("AIT201", "NTU", "Settled turbidity, every 3 minutes"),
    ("FCV301", "%", "Filter outlet valve position"),
    ("FIT301", "m3/h", "Filtered water flow"),
    ("DPIT301", "kPa", "Filter head loss"),
    ("AIT301", "NTU", "Filtered turbidity, every 3 minutes"),
    ("P302_RUN", "", "Backwash pump is running"),
    ("FIT302", "m3/h", "Backwash flow"),
    ("FIT401", "l/h", "Hypochlorite dosing flow"),
    ("LIT402", "%", "Hypochlorite day tank level"),
    ("AIT401", "mg/l", "Chlorine after the contact tank, every 5 minutes"),
    ("LIT401", "m", "Clearwell level"),
    ("LIT401_SP", "m", "Clearwell level setpoint"),
    ("FIT501", "m3/h", "Flow to the town"),
    ("FQ501", "m3", "Today's total to the town, reset at midnight"),
    ("PIT501", "bar", "Delivery pressure"),
)
_CHANNEL_AREA, _CLEARWELL_AREA = 150.0, 300.0  # m2
_CLARIFIER_STEPS = 90
_CONTACT_VOLUME = 220.0  # m3


@compiled
def run_works(values: Floats, draws: Floats, offsets: Floats, frozen: Bools) -> None:
    """Fill in `values`. The clearwell's level reads `offsets` too high, or stays `frozen`,
    for the controller as well as in the record."""
    steps = len(values)
    floc = np.full(steps, 1.0)  # the turbidity that water entering the clarifier will leave with
    chlorine = np.full(steps, 1.0)  # the residual that water entering the contact tank will have
    passed = np.zeros(steps)  # the volume that has entered the contact tank
    leaving = 0  # the step in which the water now leaving it went in
    duty, hours = 0, np.array([8210.0, 7985.0])
    raw_total, day_total, day_tank, refilling = 31000.0, 0.0, 70.0, False
    channel, clearwell, setpoint = 3.0, 3.5, 3.5
    speed, valve, dose, fouling, since_wash = 72.0, 50.0, 1.6, 0.2, 300
    weather, habits, river, warmth = 0.0, 0.0, 0.0, 0.0
    channel_read, channel_before, clearwell_read, filtered = 3.0, 3.0, 3.5, 300.0
    raw_read, settled_read, clear_read, chlorine_read = 8.0, 1.0, 0.06, 1.0

    for step in range(steps):
        draw, angle = draws[step], 2 * math.pi * (step % DAY) / DAY
        weather += -weather / 1500 + 0.016 * draw[0]
        habits += -habits / 90 + 0.007 * draw[1]
        river += -river / 4000 + 0.0002 * draw[2]
        warmth += -warmth / 7000 + 0.015 * draw[3]
        turbidity = 8 * math.exp(weather)
        temperature = 12 + warmth - 0.5 * math.sin(angle + 0.6)
        pattern = 1 - 0.25 * math.cos(angle - 0.6) - 0.15 * math.cos(2 * angle - 0.9)
        demand = 300 * pattern * (0.93 if step // DAY % 7 >= 5 else 1.0) * math.exp(habits)

        # The pumps swap every third morning, and now and then at another time.
        if step % (3 * DAY) == 540 or draw[4] > 3.8:
            duty = 1 - duty
        if step % DAY == 480 and draw[5] > 0.5:
            setpoint = 3.3 + 0.1 * np.rint(2 + 2 * math.tanh(draw[6]))
        since_wash += 1
        if since_wash > 1500 or (fouling > 1 and since_wash > 60):
            since_wash, fouling = 0, 0.0

        wanted = min(max(300 + 250 * (setpoint - clearwell_read), 150.0), 450.0)
        resistance = 1 + 2.2 * fouling
        if since_wash < 16:
            valve = 0.0
        else:
            valve = min(max(valve + min(0.06 * (wanted - filtered), 10.0), 0.0), 100.0)
        filtered = 4.4 * valve * math.sqrt(channel / (1 + 0.4 * resistance))
        fouling += filtered * floc[max(step - _CLARIFIER_STEPS, 0)] / 480_000
        speed += 45 * (channel_before - channel_read) + 1.2 * (3.0 - channel_read)
        speed = min(max(speed, 45.0), 100.0)
        raw = (1 + river) * (1.0, 0.96)[duty] * 6.2 * math.sqrt(speed**2 - 40.0**2)
        backwash = 800.0 if 3 <= since_wash < 13 else 0.0
        channel = min(max(channel + (0.98 * raw - filtered) / 60 / _CHANNEL_AREA, 0.0), 4.0)
        clearwell += (filtered - backwash - demand) / 60 / _CLEARWELL_AREA
        clearwell = min(max(clearwell, 0.0), 5.0)

        coagulant = 0.02 * raw * (1 + 0.35 * math.sqrt(raw_read))
        floc[step] = 0.35 * math.sqrt(turbidity) * (turbidity / raw_read) ** 0.3
        settled = floc[max(step - _CLARIFIER_STEPS, 0)]
        clear = 0.03 + 0.03 * settled + 0.12 * math.exp(-max(since_wash - 16, 0) / 15)
        hypochlorite = dose * filtered / 120
        chlorine[step] = max(dose - 0.35 - 0.2 * settled - 0.02 * (temperature - 12), 0.0)
        passed[step] = passed[max(step - 1, 0)] + filtered / 60
        while passed[step] - passed[leaving] > _CONTACT_VOLUME:
            leaving += 1
        refilling = day_tank < (90 if refilling else 30)
        day_tank += (3.0 if refilling else 0.0) - hypochlorite / 60 / 5

        if step % 3 == 0:
            raw_read = turbidity * (1 + 0.02 * draw[7])
            settled_read = settled * (1 + 0.02 * draw[8])
            clear_read = clear + 0.002 * draw[9]
        if step % 5 == 2:
            chlorine_read = chlorine[leaving] + 0.012 * draw[10]
            dose += 0.03 * (1.0 - chlorine_read)
        channel_before, channel_read = channel_read, channel + 0.003 * draw[11]
        if not frozen[step]:
            clearwell_read = clearwell + offsets[step] + 0.003 * draw[12]
        raw_flow, town_flow = raw * (1 + 0.006 * draw[13]), demand * (1 + 0.006 * draw[14])
        hours[duty] += 1 / 60
        raw_total = (raw_total + raw_flow / 60) % 65536
        day_total = (day_total if step % DAY else 0.0) + town_flow / 60
        amps = (12 + 60 * (speed / 100) ** 3) * (1.0, 1.04)[duty] + 0.2 * draw[15]

        row = values[step]  # in the order of TAGS
        row[duty], row[2], row[3 + duty] = 1.0, speed, amps
        row[5], row[6] = np.floor(hours[0]), np.floor(hours[1])
        row[7], row[8], row[9] = raw_flow, np.floor(raw_total), raw_read
        row[10], row[11] = np.rint(temperature * 10) / 10, coagulant
        row[12], row[13], row[14] = channel_read, settled_read, valve
        row[15] = filtered * (1 + 0.006 * draw[16])
        row[16] = filtered / 50 * resistance * (1 - 0.025 * (temperature - 12)) + 0.05 * draw[17]
        row[17], row[18], row[19] = clear_read, backwash > 0, backwash * (1 + 0.01 * draw[18])
        row[20], row[21], row[22] = hypochlorite, np.rint(day_tank * 10) / 10, chlorine_read
        row[23], row[24] = clearwell_read, setpoint
        row[25], row[26] = town_flow, np.floor(day_total)
        row[27] = 5.2 + 0.098 * clearwell - 4e-6 * demand**2 + 0.02 * draw[19]
