import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch import PlantwatchError
from plantwatch.history.recording import Recording
from plantwatch_simulators.tampering import KINDS, Tampering, parse_tampering, tamper

RECORDING = Recording(
    ["a:b@c", "other"],
    np.arange(8) * 60 * 10**9,
    np.column_stack([np.arange(8.0), np.ones(8)]),
    np.array([0]),
)


@pytest.mark.parametrize(
    ("how", "values"),
    [
        ("offset=-1.5", [2.5, 3.5]),
        ("scale=2", [8, 10]),
        ("ramp=+1e1", [9, 15]),
        ("Freeze", [4, 4]),
        ("replay", [2, 3]),
        ("replay=3min", [1, 2]),
    ],
)
def test_each_kind_changes_and_labels_only_its_rows(how, values):
    result = tamper(RECORDING, [parse_tampering(f"a:b@c:{how}@4min+2min")])
    assert result.values.T.tolist() == [[0, 1, 2, 3, *values, 6, 7], [1] * 8]
    assert np.flatnonzero(result.labels).tolist() == [4, 5]
    assert RECORDING.values[:, 0].tolist() == list(range(8))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("other", "is not TAG:KIND"),
        ("other:ofset=1@0", "did you mean 'offset'"),
        ("other:offset@0", "needs an amount"),
        ("other:offset=1,5@0", "not a number"),
        ("other:offset=inf@0", "finite"),
        ("other:freeze@soon", "not a length of time"),
        ("othr:freeze@0", "did you mean 'other'"),
        ("other:freeze@1h", "the recording lasts 7 min"),
        ("other:replay@1min+3min", "needs 3 min of recording"),
    ],
)
def test_mistakes_are_named(text, cause):
    with pytest.raises(PlantwatchError, match=cause):
        tamper(RECORDING, [parse_tampering(text)])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.sampled_from(KINDS),
    st.floats(0, 500),
    st.none() | st.floats(0, 3e9),
    st.none() | st.floats(),
)
def test_any_tampering_is_refused_or_stays_within_its_labels(kind, start, duration, amount):
    try:
        result = tamper(RECORDING, [Tampering("a:b@c", kind, start, duration, amount)])
    except PlantwatchError:
        return
    assert not np.isinf(result.values).any()
    assert (result.values == RECORDING.values)[~result.labels].all()
