"""The equation language. Equations are parsed, never evaluated as Python.

>>> equation = parse_equation("d(LIT01,10) ~ mean(FT01 , 10) + 'Pump 1'*sqrt(P1-P2) + (x<3.2)")
>>> print(equation)
d(LIT01, 10) ~ mean(FT01, 10) + "Pump 1" * sqrt(P1 - P2) + (x < 3.2)
>>> equation.tags, equation.lookback
(('LIT01', 'FT01', 'Pump 1', 'P1', 'P2', 'x'), 10)
"""

import math
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from plantwatch.errors import did_you_mean

LONGEST_EQUATION = 2_000
MOST_TERMS = 24
DEEPEST = 16
LONGEST_LOOKBACK = 100_000

TEMPORAL = ("d", "rise", "lag", "mean")
FUNCTIONS = (*TEMPORAL, "sqrt", "abs")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}
_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))|(?P<name>{_NAME})
    |(?P<quoted>"(?:[^"]|"")+"|'[^']+'|`[^`]+`)|(?P<sign>\*\*|[<>=!]=|[-+*/^~(),<>])
    |(?P<odd>\d[\w.]*|\S))""",
    re.VERBOSE,
)


class EquationError(ValueError):
    """An equation that does not parse. The message gives the character and the cause."""


@dataclass(frozen=True)
class Term:
    """A tag, a number, or an operation on terms."""

    op: str
    """"tag", "number", a function's name, or an operator's sign."""
    args: tuple["Term", ...] = ()
    name: str = ""
    number: float = 0.0
    """The value of a number, the exponent of a power, or how many steps it looks over."""

    @cached_property
    def tags(self) -> tuple[str, ...]:
        if self.op == "tag":
            return (self.name,)
        return tuple(dict.fromkeys(name for arg in self.args for name in arg.tags))

    @cached_property
    def lookback(self) -> int:
        """How many earlier steps the term needs."""
        own = int(self.number) - (self.op == "mean") if self.op in TEMPORAL else 0
        return own + max((arg.lookback for arg in self.args), default=0)

    def __str__(self) -> str:
        return self.text(2)

    def text(self, binding: int = 0) -> str:
        """The term, in brackets if it binds less tightly than its surroundings."""
        number = repr(self.number).removesuffix(".0")
        if self.op == "tag":
            plain = re.fullmatch(_NAME, self.name)
            return self.name if plain else '"' + self.name.replace('"', '""') + '"'
        if self.op == "number":
            return number
        first = self.args[0]
        if self.op in FUNCTIONS:
            counted = self.op in TEMPORAL and (self.op in ("lag", "mean") or self.number != 1)
            return f"{self.op}({first.text()}{f', {number}' if counted else ''})"
        if self.op in COMPARISONS:
            return f"({first.text()} {self.op} {self.args[1].text()})"
        own = _BINDING[self.op]
        if self.op == "^":
            text = f"{first.text(own + 1)}^{number}"
        else:
            text = f"{first.text(own)} {self.op} {self.args[1].text(own + 1)}"
        return f"({text})" if own < binding else text


def tag(name: str) -> Term:
    return Term("tag", name=name)


def number(value: float) -> Term:
    return Term("number", number=float(value))


def over(function: str, term: Term, steps: int) -> Term:
    """`d`, `rise`, `lag` or `mean` of a term."""
    return Term(function, (term,), number=float(steps))


@dataclass(frozen=True)
class Equation:
    """`target` is a linear function of `terms`, with an intercept."""

    target: Term
    terms: tuple[Term, ...]

    @cached_property
    def tags(self) -> tuple[str, ...]:
        """Every tag named, the target's first."""
        return tuple(dict.fromkeys(n for term in (self.target, *self.terms) for n in term.tags))

    @property
    def lookback(self) -> int:
        return max(term.lookback for term in (self.target, *self.terms))

    def is_part_of(self, other: "Equation") -> bool:
        """Whether it is the other with some terms left out."""
        return self.target == other.target and set(self.terms) < set(other.terms)

    def __str__(self) -> str:
        return f"{self.target} ~ {' + '.join(map(str, self.terms))}"


@lru_cache(maxsize=65_536)
def parse_equation(text: str) -> Equation:
    if len(text) > LONGEST_EQUATION:
        raise EquationError(f"longer than the limit of {LONGEST_EQUATION} characters")
    equation = _Parser(text).equation()
    if len(equation.terms) > MOST_TERMS:
        raise EquationError(f"more than the limit of {MOST_TERMS} terms")
    if equation.lookback > LONGEST_LOOKBACK:
        raise EquationError(f"looks back more than the limit of {LONGEST_LOOKBACK} steps")
    if equation.target.op == "/" and equation.target.args[1] == tag("dt"):
        raise EquationError("write d(x) without /dt: every step is equally long")
    if equation.target in equation.terms:
        raise EquationError(f"{equation.target} stands on both sides")
    for term in (equation.target, *equation.terms):
        if not term.tags:
            raise EquationError(
                f"the term {term} names no tag; an intercept is always fitted, "
                'and a name such as "FT-01" needs quotes'
            )
    return equation


class _Parser:
    """Recursive descent, one method for each level of binding."""

    def __init__(self, text: str) -> None:
        self.tokens = [
            (kind, match[kind], match.start(kind))
            for match in _TOKEN.finditer(text.rstrip())
            if (kind := match.lastgroup)
        ]
        self.tokens.append(("end", "", len(text)))
        self.at = 0
        self.depth = 0

    def equation(self) -> Equation:
        target = self.sum()
        self.expect("~")
        self.take("-")
        terms = [self.product()]
        while self.take("+", "-"):  # the sign is part of the fitted coefficient
            terms.append(self.product())
        if self.tokens[self.at][1] in COMPARISONS:
            raise self.error("'+' or the end; a comparison needs brackets, as in (x > 3)")
        if self.tokens[self.at][0] != "end":
            raise self.error("'+' or the end; put a tag with odd characters in quotes")
        return Equation(target, tuple(dict.fromkeys(terms)))

    def comparison(self) -> Term:
        self.depth += 1
        if self.depth > DEEPEST:
            raise EquationError(f"brackets nested deeper than the limit of {DEEPEST}")
        term = self.sum()
        if sign := self.take(*COMPARISONS):
            term = Term(sign, (term, self.sum()))
        self.depth -= 1
        return term

    def sum(self) -> Term:
        term = self.product()
        while sign := self.take("+", "-"):
            term = self.joined(sign, term, self.product())
        return term

    def product(self) -> Term:
        term = self.power()
        while sign := self.take("*", "/"):
            term = self.joined(sign, term, self.power())
        return term

    def joined(self, sign: str, left: Term, right: Term) -> Term:
        term = Term(sign, (left, right))
        if _height(term) > 2 * DEEPEST:
            raise EquationError(f"a term chains more than the limit of {2 * DEEPEST} operations")
        return term

    def power(self) -> Term:
        term = self.atom()
        return Term("^", (term,), number=self.constant()) if self.take("^", "**") else term

    def atom(self) -> Term:
        kind, text, _ = self.tokens[self.at]
        if kind == "quoted":
            self.at += 1
            return tag(text[1:-1].replace('""', '"') if text[0] == '"' else text[1:-1])
        if kind == "name":
            self.at += 1
            return self.call(text) if self.take("(") else tag(text)
        if self.take("("):
            term = self.comparison()
            self.expect(")")
            return term
        if kind == "number" or text == "-":
            return number(self.constant())
        raise self.error("a tag, a function or '('; put a tag with odd characters in quotes")

    def call(self, function: str) -> Term:
        if function not in FUNCTIONS:
            hint = did_you_mean(function, FUNCTIONS)
            raise EquationError(f"{function!r} is not one of {', '.join(FUNCTIONS)}{hint}")
        argument = self.comparison()
        steps = 1.0 if function in TEMPORAL else 0.0
        if function == "mean" or (function in TEMPORAL and self.tokens[self.at][1] == ","):
            self.expect(",")
            if any(kind in ("odd", "name") for kind, _, _ in self.tokens[self.at : self.at + 2]):
                raise self.error(f"a count of steps with no unit, as in {function}(x, 10)")
            steps = self.constant()
            if steps < 1 or not steps.is_integer():
                raise EquationError(f"{function} counts whole steps backwards, from 1")
        self.expect(")")
        return Term(function, (argument,), number=steps)

    def constant(self) -> float:
        sign = -1 if self.take("-") else 1
        kind, text, _ = self.tokens[self.at]
        if kind != "number" or math.isinf(float(text)):
            raise self.error("a number")
        self.at += 1
        return sign * float(text)

    def take(self, *signs: str) -> str:
        kind, text, _ = self.tokens[self.at]
        if kind != "sign" or text not in signs:
            return ""
        self.at += 1
        return text

    def expect(self, sign: str) -> None:
        if not self.take(sign):
            raise self.error(repr(sign))

    def error(self, wanted: str) -> EquationError:
        _, text, position = self.tokens[self.at]
        found = repr(text[:40]) if text else "the end"
        return EquationError(f"at character {position + 1}, found {found} but expected {wanted}")


def _height(term: Term) -> int:
    return 1 + max(map(_height, term.args), default=0)
