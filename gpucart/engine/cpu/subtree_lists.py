"""Split a node's sorted lists between its children, eight members at a time."""

from typing import Any

import numpy as np

from gpucart.compiling import helper
from gpucart.engine.cpu.machine import count_bits, pointer, shuffle_bytes
from gpucart.engine.cpu.subtree_space import LIST_STEP, Space

# For each pattern of sides, the bytes that bring the members whose bit is 0 to the front.
_SIDES = np.arange(1 << LIST_STEP)[:, None] >> np.arange(LIST_STEP) & 1
_PICKS = (2 * np.argsort(_SIDES, kind="stable")[:, :, None] + [0, 1]).astype(np.uint8).ravel()


@helper
def split_lists(space: Space, sources: Any, targets: Any, n: int, n_left: int) -> None:
    """Each step writes a whole vector to both children, and may read past the node's end.

    That is why a node has twice the room it needs. A child too small for that is written aside.
    """
    stride, side = space.order.shape[2], pointer(space.side, 0)
    picks, n_right = pointer(_PICKS, 0), n - n_left
    for column in space.listed[1 : 1 + space.listed[0]]:
        source, left = pointer(sources, column * stride), pointer(targets, column * stride)
        right = pointer(left, 2 * n_left)
        to_left = left if n_left >= LIST_STEP else pointer(space.aside, 0)
        to_right = right if n_right >= LIST_STEP else pointer(space.aside, 2 * LIST_STEP)
        placed_right = 0
        for i in range(0, n, LIST_STEP):
            members, sides = pointer(source, i), 0
            for lane in range(LIST_STEP):
                sides += np.int64(np.uint8(side[members[lane]])) << lane
            sides &= 0xFF  # what lies past the end may be anything, but spoils only later bits
            shuffle_bytes(pointer(to_left, i - placed_right), members, pointer(picks, 16 * sides))
            shuffle_bytes(
                pointer(to_right, placed_right), members, pointer(picks, 16 * (sides ^ 0xFF))
            )
            placed_right += count_bits(sides)
        if n_left < LIST_STEP and n_left >= space.recipe.min_split:
            for i in range(n_left):
                left[i] = to_left[i]
        if n_right < LIST_STEP and n_right >= space.recipe.min_split:
            for i in range(n_right):
                right[i] = to_right[i]
