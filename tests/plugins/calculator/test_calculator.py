import math
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib import Executor, ToolError
from toolcrib.testing import assemble
from toolcrib_calculator import calculator


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("48213 * 917", "44211321"),
        ("0.1 + 0.2", "0.3"),
        ("2^64 - 1", "18446744073709551615"),
        ("2 ** 3 ** 2", "512"),
        ("-2^2", "-4"),
        ("2^-2", "0.25"),
        ("6 × 7 ÷ 4 − 1", "9.5"),
        ("3 x 4 =", "12"),
        ("1 / 3 * 3", "1"),
        ("2 / 3", "0.666666666666667"),
        ("7 // 2 + 7 % -2 + 7 mod 4", "5"),
        ("200 * 15% - 15% of 80", "18"),
        ("1,250,000 / 8 + max(1,200)", "156450"),
        ("2(3 + 4) + 2² + √16 + 3!", "28"),
        ("1_000 + 0xff + 1e3 + .5 + 007", "2262.5"),
        ("(-8)^(1/3) + 16^0.75", "6"),
        ("cbrt(7^3000) - 7^1000 + (3^500)^(1/5) - 3^100", "0"),
        ("math.sqrt(2)", "1.4142135623731"),
        ("100*10%+5 + sum([1, 2, 3])", "21"),
        ("2PI", "6.28318530717959"),
        ("sin(30°) + log10(1000) + log(8, 2) + ln(e)", "7.5"),
        ("sin(pi)", "0"),
        ("floor(sqrt(2)^2)", "2"),
        ("(1e100 + pi) - 1e100", "3.14159265358979"),
        ("exp(1e-200) - 1", "1e-200"),
        ("exp(100)", "2.68811714181614e+43"),
        ("(1 + 1/10^6)^(10^6)", "2.71828046931938"),
        ("round(2.5) + round(1234.5, -2) + comb(52, 5) + gcd(12, 18) + pow(2, 10, 7)", "2600171"),
        ("1+" * 5000 + "1", "5001"),
        ("(" * 150 + "1" + ")" * 150, "1"),
    ],
    ids=lambda text: text[:30],
)
def test_answers(expression, answer):
    assert calculator(expression) == answer


@pytest.mark.parametrize(
    ("expression", "precision", "answer"),
    [
        ("2.675", 2, "2.68"),
        ("-2.5", 0, "-3"),
        ("-0.001", 2, "0.00"),
        ("10 / 4", 3, "2.500"),
        ("sin(pi / 6)", 0, "1"),
        ("pi", 50, "3.14159265358979323846264338327950288419716939937511"),
        ("exp(100)", 2, "26881171418161354484126255515800135873611118.77"),
        ("ln(1)", 1000, "0." + "0" * 1000),
    ],
    ids=lambda value: str(value)[:30],
)
def test_precision_rounds_half_up(expression, precision, answer):
    assert calculator(expression, precision) == answer


def test_large_numbers_are_whole():
    assert Decimal(calculator("2^100000")) == 2**100000
    result = Executor([calculator]).call_sync("calculator", {"expression": "10000!"})
    assert Decimal(result.content) == math.factorial(10000)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("1 / (2 - 2)", "Division by zero"),
        ("0^-1", "Division by zero"),
        ("sqrt(-1)", "not a real number"),
        ("ln(0)", "undefined"),
        ("tan(pi/2)", "undefined"),
        ("2.5!", "whole number"),
        ("9^9^9", "50,000 digits"),
        ("1e999999999", "50,000 digits"),
        ("(10^9)!", "50,000 digits"),
        ("comb(10^9, 10^8)", "50,000 digits"),
        ("1e49999-1e49999+" * 6000 + "1", "too long"),
        ("(" * 5000 + "1", "200 levels"),
        ("1+" * 60_000, "100,000 characters"),
        ("__import__('os')", "Expected a number"),
        ("sqr(4)", "sqrt"),
        ("sqrt(1, 2)", "sqrt(x)"),
        ("max(1,000)", "thousands separators"),
        ("sum(1,250, 2,300)", "thousands separators"),
        ("200*15%-5", "two things"),
        ("2 3", "character 3"),
        ("1,5 + 1", "character 2"),
        ("(1", 'Expected ")"'),
        ("", "Expected a number"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(expression, words):
    with pytest.raises(ToolError) as caught:
        calculator(expression)
    assert words in str(caught.value)


NUMBERS = st.decimals(-(10**20), 10**20, places=6)


@given(NUMBERS, NUMBERS, NUMBERS)
def test_decimals_are_exact(a, b, c):
    assert Fraction(calculator(f"{a} * {b} - {c}")) == Fraction(a) * Fraction(b) - Fraction(c)


FUNCTIONS = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp log sqrt"


@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_functions_agree_with_the_math_module(name):
    for x in (0.001, 0.3, 0.99):
        assert float(calculator(f"{name}({x})")) == pytest.approx(getattr(math, name)(x), rel=1e-13)


PIECES = "0 1 2.5 1e300 9999 pi + - * / ^ % ! ( ) , √ ° ² sin( ln( exp( comb( round( mod x"


@given(st.text() | st.lists(st.sampled_from(PIECES.split()), max_size=12).map("".join))
def test_any_text_is_answered_or_refused(text):
    result = Executor(assemble("toolcrib_calculator")).call_sync("calculator", {"expression": text})
    assert (
        Decimal(result.content).is_finite()
        if result.ok
        else isinstance(result.exception, ToolError)
    )
