import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.invariants.equation import (
    Equation,
    EquationError,
    Term,
    number,
    over,
    parse_equation,
    tag,
)
from plantwatch.invariants.terms import TermTable

seeded = settings(derandomize=True, deadline=None, max_examples=200)

terms = st.recursive(
    st.text(min_size=1, max_size=6).map(tag),
    lambda inner: st.one_of(
        st.builds(over, st.sampled_from(["d", "rise", "lag", "mean"]), inner, st.integers(1, 50)),
        st.builds(lambda op, a: Term(op, (a,)), st.sampled_from(["sqrt", "abs"]), inner),
        st.builds(lambda op, a, b: Term(op, (a, b)), st.sampled_from("+-*/"), inner, inner),
        st.builds(lambda a, n: Term("^", (a,), number=n), inner, st.floats(-3, 3)),
        st.builds(lambda a, n: Term("<=", (a, number(n))), inner, st.floats(-1e20, 1e20)),
    ),
    max_leaves=4,
)


@seeded
@given(st.lists(terms, min_size=2, max_size=4, unique=True))
def test_an_equation_reads_back_as_written(parts):
    equation = Equation(parts[0], tuple(parts[1:]))
    assert parse_equation(str(equation)) == equation


@settings(seeded, max_examples=1500)
@given(
    st.lists(st.sampled_from([*"xy~+-*/^(),<=>\"'` 12.é\n\0", "d(", "mean(", "1e999"]), max_size=14)
)
def test_any_text_parses_or_is_refused(pieces):
    try:
        equation = parse_equation("y ~ " + "".join(pieces))
    except EquationError as error:
        assert str(error)
    else:
        assert parse_equation(str(equation)) == equation


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y = x", "character 3, found '=' but expected '~'"),
        ("y ~ Flow Rate", "in quotes"),
        ("y ~ lagg(x, 1)", "did you mean 'lag'"),
        ("y ~ lag(x, -1)", "whole steps backwards"),
        ("y ~ lag(b, 10s)", "found '10s' but expected a count of steps with no unit"),
        ("y ~ mean(b, 5 min)", "a count of steps with no unit, as in mean(x, 10)"),
        ("a ~ b > 3", "a comparison needs brackets"),
        ("y ~ 2FT101", "found '2FT101' but expected a tag"),
        ("y ~ y + x", "both sides"),
        ("y ~ x + 3", "names no tag"),
        ("y ~ __import__('os').system('true')", "is not one of"),
        ("y ~ " + "(" * 100 + "x" + ")" * 100, "nested deeper than the limit"),
        ("y ~ " + "*".join("x" * 500), "more than the limit"),
        ("y ~ " + "+".join(f"x{n}" for n in range(30)), "limit of 24 terms"),
        ("y ~ " + "x" * 3000, "limit of 2000 characters"),
        ("y ~ mean(x, 1e9)", "looks back more than"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(EquationError) as error:
        parse_equation(text)
    assert cause in str(error.value)


@pytest.mark.parametrize("seed", range(5))
def test_terms_match_pandas_however_the_rows_are_cut(seed):
    random = np.random.default_rng(seed)
    values = random.normal(0, 1, (400, 2))
    values[random.random(values.shape) < 0.02] = np.nan
    a, b = (pd.Series(column) for column in values.T)
    expected = {
        "d(a, 3)": a.diff(3),
        "rise(a)": a.diff().where(a.diff() >= 0),
        "lag(mean(a * b, 5), 2)": (a * b).rolling(5).mean().shift(2),
        "sqrt(a - b)": np.sign(a - b) * (a - b).abs() ** 0.5,
        "a^3 / abs(b)": a**3 / b.abs(),
        "(a < 0.2) * b": (a < 0.2).where(a.notna()).astype(float) * b,
    }
    table = TermTable(parse_equation("y ~ " + " + ".join(expected)).terms, ["a", "b"])
    memory, cuts = table.cold_memory(), np.sort(random.integers(0, 400, 60))
    found = np.hstack([table.evaluate(part, memory) for part in np.split(values, cuts)])
    np.testing.assert_allclose(found[table.index], list(expected.values()), rtol=1e-9, atol=1e-12)


def test_a_mean_recovers_at_once_from_a_huge_value():
    values = np.full((40, 1), 0.1)
    values[12] = 1e30
    (means,) = TermTable(parse_equation("y ~ mean(x, 10)").terms, ["x"]).columns(values)
    np.testing.assert_allclose(means[22:], 0.1)
