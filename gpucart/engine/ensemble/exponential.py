"""gpucart's own exponential, since libraries differ in the last bit. Twin: kernels/ensemble.cu."""

from typing import Any

import numpy as np

from gpucart.engine.arithmetic import as_int, float_with_bits


def exp(x: Any) -> Any:
    """For x <= 700. Below -700 it stays at about 1e-304, so it is never 0 or subnormal."""
    x = np.maximum(x, -700.0)
    halvings = np.floor(x * 1.4426950408889634 + 0.5)
    # The first part of log 2 is short enough for its product to be exact.
    r = (x - halvings * 0.6931471803691238) - halvings * 1.9082149292705877e-10
    series = 1.0
    for n in range(13, 0, -1):
        series = 1 + r * (1 / n) * series
    return series * float_with_bits((as_int(halvings) + 1023) << 52)
