"""Decimal numbers that a parser with slightly wrong rounding still reads as the right double."""

import math
from decimal import Context, Decimal

_EXACT = Context(prec=40)
_CLEAR = Decimal("0.49")  # of the gap to the next double
_TINY, _SHIFT = 1e-280, 256


def safe_decimal(value: float) -> str:
    """The shortest digits that name `value`, or 17 if those lie near halfway to a neighbour.

    SQLite misreads about one shortest form in 10,000. Near underflow it misreads any form, so
    there the value is written as a product.
    """
    if 0 < abs(value) < _TINY:
        return f"({math.ldexp(value, _SHIFT):.17e} * {math.ldexp(1, -_SHIFT):.17e})"
    shortest = repr(value)
    error = _EXACT.subtract(Decimal(shortest), Decimal(value)).copy_abs()
    gap = abs(value - math.nextafter(value, 0))
    return shortest if error <= _EXACT.multiply(_CLEAR, Decimal(gap)) else f"{value:.17g}"
