"""The polling schedule, on a made-up clock."""

import math

import pytest

from plantwatch_connectors.modbus.pace import Pace


def poll_times(pace, row_at, until):
    """When a whole poll is made, and how many times only the clock is read."""
    now, last, polls, looks = 0.0, None, [], 0
    while (now := max(now, pace.due)) < until:
        pace.begin(now)
        row, now = row_at(now), now + 0.002
        if row == last:
            pace.unchanged(now)
            looks += 1
        else:
            last = row
            polls.append(now)
            pace.polled(now, 1)
    return polls, looks


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize("phase", [0, 0.3, 0.997, 0.999])
def test_a_real_clock_on_loopback_settles_to_one_poll_a_period(phase, alone):
    pace = Pace(1.0, may_be_replay=True, alone=alone)
    polls, looks = poll_times(pace, lambda now: math.floor(now + phase), 1000)
    assert 1000 <= len(polls) <= 1001
    assert looks < 100
    assert not pace.following


def test_a_remote_device_is_never_hurried_whatever_its_clock_does():
    polls, looks = poll_times(Pace(1.0, may_be_replay=False, alone=True), lambda now: now, 100)
    assert (len(polls), looks) == (100, 0)


@pytest.mark.parametrize("speed", [2, 60])
def test_a_fast_clock_is_followed_row_by_row(speed):
    pace = Pace(1.0, may_be_replay=True, alone=True)
    polls, _ = poll_times(pace, lambda now: math.ceil(now * speed), 10)
    assert len(polls) >= 10 * speed


def test_reconnection_backs_off():
    pace, now, waits = Pace(1.0, may_be_replay=False, alone=True), 0.0, []
    for _ in range(7):
        pace.unreachable(now)
        waits.append(pace.due - now)
        now = pace.due
    assert waits == [1, 2, 4, 8, 16, 30, 30]
