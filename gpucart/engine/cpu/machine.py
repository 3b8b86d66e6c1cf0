"""The few machine operations that Numba's Python lacks.

The hottest loops use pointers, because Numba checks every signed array index for wrap-around.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpucart.compiling import intrinsic

BYTE_LANES, FLAG_LANES, WORD_LANES = 32, 64, 16
_LINE_BYTES = 64  # of the cache
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FOUR = ir.VectorType(_I64, 4)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """They start a cache line, so that no vector straddles more lines than it must."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + _LINE_BYTES, np.uint8)
    return room[-room.ctypes.data % _LINE_BYTES :][:n_bytes].view(dtype).reshape(shape)


@intrinsic
def pointer(_: Any, source: Any, offset: Any) -> Any:
    """A pointer `offset` items into a contiguous array, or past another pointer.

    It does not keep the array alive: the array must be an argument, or be used again later.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        base = args[0]
        if isinstance(source, types.Array):
            base = context.make_array(source)(context, builder, base).data
        return builder.gep(base, [args[1]], inbounds=True)

    return types.CPointer(source.dtype)(source, types.int64), generate


@intrinsic
def read_float(_: Any, address: Any, kind: Any) -> Any:
    """The np.float32 or np.float64 at an integer address."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = context.get_value_type(kind.instance_type).as_pointer()
        return builder.load(builder.inttoptr(args[0], target))

    return kind.instance_type(types.int64, kind), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start loading the cache line at a pointer or an integer address. It never faults."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convert = builder.bitcast if isinstance(address, types.CPointer) else builder.inttoptr
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [convert(args[0], cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.void(address), generate


@intrinsic
def add_pair(_: Any, target: Any, first: Any, second: Any) -> Any:
    """Add to two neighbouring int64 with one load and one store."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(_I64, 2)
        pair = builder.insert_element(vector(None), args[1], _I32(0))
        pair = builder.insert_element(pair, args[2], _I32(1))
        place = builder.bitcast(args[0], vector.as_pointer())
        builder.store(builder.add(builder.load(place, align=8), pair), place, align=8)
        return context.get_dummy_value()

    return types.void(target, types.int64, types.int64), generate


@intrinsic
def add_four(_: Any, target: Any, source: Any) -> Any:
    """Add the four int64 at one pointer to those at another, with one store."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        to, origin = (builder.bitcast(place, _FOUR.as_pointer()) for place in args)
        total = builder.add(builder.load(to, align=8), builder.load(origin, align=8))
        builder.store(total, to, align=8)
        return context.get_dummy_value()

    return types.void(target, source), generate


@intrinsic
def take_four(_: Any, target: Any, source: Any) -> Any:
    """Move four int64 from one pointer to another, and leave zeros."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        to, origin = (builder.bitcast(place, _FOUR.as_pointer()) for place in args)
        builder.store(builder.load(origin, align=8), to, align=8)
        builder.store(_FOUR(None), origin, align=8)
        return context.get_dummy_value()

    return types.void(target, source), generate


@intrinsic
def raised_flags(_: Any, flags: Any) -> Any:
    """A bit for each of the FLAG_LANES bytes at a pointer: whether it is other than 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), FLAG_LANES)
        loaded = builder.load(builder.bitcast(args[0], vector.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", loaded, vector(None)), _I64)

    return types.int64(flags), generate


@intrinsic
def copy_bytes(_: Any, target: Any, source: Any) -> Any:
    """Copy BYTE_LANES bytes from one pointer to another."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), BYTE_LANES).as_pointer()
        to, origin = (builder.bitcast(place, vector) for place in args)
        builder.store(builder.load(origin, align=1), to, align=1)
        return context.get_dummy_value()

    return types.void(target, source), generate


@intrinsic
def count_below(_: Any, edges: Any, value: Any) -> Any:
    """How many of the 16 floats at a pointer lie below a value; all of them, if it is NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(edges.dtype), 16)
        loaded = builder.load(builder.bitcast(args[0], vector.as_pointer()), align=8)
        single = builder.insert_element(vector(None), args[1], _I32(0))
        spread = builder.shuffle_vector(single, single, ir.VectorType(_I32, 16)(None))
        below = builder.bitcast(builder.fcmp_unordered("<", loaded, spread), ir.IntType(16))
        return builder.ctpop(builder.zext(below, _I64))

    return types.int64(edges, edges.dtype), generate


@intrinsic
def equal_words(_: Any, words: Any, count: Any, wanted: Any) -> Any:
    """A bit for each of up to WORD_LANES int32 that equals `wanted`. It reads only `count`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, flags = ir.VectorType(_I32, WORD_LANES), ir.VectorType(ir.IntType(1), WORD_LANES)

        def spread(number: Any) -> Any:
            single = builder.insert_element(vector(None), builder.trunc(number, _I32), _I32(0))
            return builder.shuffle_vector(single, single, vector(None))

        inside = builder.icmp_signed("<", vector(list(range(WORD_LANES))), spread(args[1]))
        place = builder.bitcast(args[0], vector.as_pointer())  # LLVM 15 checks a pointer's type
        kind = ir.FunctionType(vector, [place.type, _I32, flags, vector])
        load = cgutils.get_or_insert_function(builder.module, kind, "llvm.masked.load.v16i32.p0")
        loaded = builder.call(load, [place, _I32(4), inside, vector(None)])
        equal = builder.and_(builder.icmp_signed("==", loaded, spread(args[2])), inside)
        return builder.zext(builder.bitcast(equal, ir.IntType(WORD_LANES)), _I64)

    return types.int64(words, types.int64, types.int64), generate


@intrinsic
def bytes_in_range(_: Any, codes: Any, starts: Any, reaches: Any) -> Any:
    """A bit for each of BYTE_LANES bytes: whether code − start, modulo 256, is within reach."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), BYTE_LANES).as_pointer()
        code, start, reach = (builder.load(builder.bitcast(a, vector), align=1) for a in args)
        within = builder.icmp_unsigned("<=", builder.sub(code, start), reach)
        return builder.zext(builder.bitcast(within, ir.IntType(BYTE_LANES)), _I64)

    return types.int64(codes, starts, reaches), generate


@intrinsic
def shuffle_bytes(_: Any, target: Any, source: Any, picks: Any) -> Any:
    """target[i] = source[picks[i]] for 16 bytes. LLVM makes one instruction of it where it can."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 16)
        to, origin, order = (builder.bitcast(place, vector.as_pointer()) for place in args)
        given, places = builder.load(origin, align=1), builder.load(order, align=1)
        shuffled = vector(ir.Undefined)
        for lane in map(_I32, range(16)):
            picked = builder.extract_element(given, builder.extract_element(places, lane))
            shuffled = builder.insert_element(shuffled, picked, lane)
        builder.store(shuffled, to, align=1)
        return context.get_dummy_value()

    return types.void(target, source, picks), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set; there must be one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


def _atomic(operation: str, ordering: str = "monotonic") -> Any:
    @intrinsic
    def apply(_: Any, target: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, args[0], args[1], ordering)

        return types.int64(target, types.int64), generate

    return apply


# Both take a pointer to an int64, and return what it held before.
atomic_add = _atomic("add")
atomic_max = _atomic("max")
# Whatever a thread wrote before it publishes an addition is seen by one that observes the sum.
publish_add = _atomic("add", "release")


@intrinsic
def observe(_: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(args[0], "acquire", 8)

    return types.int64(source), generate
