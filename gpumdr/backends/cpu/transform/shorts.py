"""Registers of 16-bit lanes, which hold twice as many partners as those of 32 bits. Only for compiled code.

The even lanes widen to one 32-bit register and the odd lanes to another. These are a vector's two *halves*.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from gpumdr.jit import inlined
from gpumdr.simd import FEATURES, REGISTER_LANES, Vector, VectorType, intrinsic, reinterpret, spread

SHORT_LANES = 2 * REGISTER_LANES
LARGEST_SHORT = 2**15 - 1


@inlined
def widened(shorts: Vector, half: int) -> Vector:
    pairs = reinterpret(shorts, np.int32)
    return (pairs if half else pairs << 16) >> 16


@inlined
def narrowed(even: Vector, odd: Vector) -> Vector:
    """Modulo 2¹⁶."""
    return reinterpret(even & 0xFFFF | odd << 16, np.int16)


def _hidden(builder: Any, vector: Any) -> Any:
    """Hide where a register came from. LLVM would merge the steps, and then miss the x86 instruction for each."""
    if "+avx2" not in FEATURES:
        return vector
    return builder.asm(ir.FunctionType(vector.type, [vector.type]), "", "=v,0", [vector], side_effect=False)


@intrinsic
def hidden(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda context, builder, _, arguments: _hidden(builder, arguments[0])


@inlined
def twice(array: NDArray[np.int32], index: int) -> Vector:
    """An item's low half in the even lanes, and its high half in the odd ones."""
    return reinterpret(hidden(spread(array, index)), np.int16)


def _picked(builder: Any, pair: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(*pair, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes))


def _extended(builder: Any, shorts: Any) -> Any:
    return builder.sext(shorts, ir.VectorType(ir.IntType(32), shorts.type.count))


@intrinsic
def high_product(typing: Any, a: Any, b: Any) -> Any:
    """a b / 2¹⁶, rounded down."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.mul(*(_extended(builder, each) for each in arguments))
        high = builder.lshr(product, product.type([16] * SHORT_LANES))
        return _hidden(builder, builder.trunc(high, arguments[0].type))

    return a(a, b), generate


@intrinsic
def summed_squares(typing: Any, a: Any, b: Any) -> Any:
    """a² + b² as two 32-bit registers, in the order that x86 gives most quickly. `in_halves` sorts the lanes."""
    kind = types.UniTuple(VectorType(types.int32, REGISTER_LANES), 2)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = []
        for part in range(2):
            lanes = [lane + other for lane in range(SHORT_LANES) if lane // 4 % 2 == part for other in (0, SHORT_LANES)]
            mixed = _extended(builder, _hidden(builder, _picked(builder, arguments, lanes)))
            squares = builder.mul(mixed, mixed)
            parts.append(
                builder.add(*(_picked(builder, (squares, squares), [*range(i, SHORT_LANES, 2)]) for i in (0, 1)))
            )
        return context.make_tuple(builder, kind, parts)

    return kind(a, b), generate


@intrinsic
def in_halves(typing: Any, first: Any, second: Any) -> Any:
    kind = types.UniTuple(first, 2)
    places = [lane // 4 % 2 * REGISTER_LANES + lane // 8 * 4 + lane % 4 for lane in range(SHORT_LANES)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_tuple(builder, kind, [_picked(builder, arguments, places[half::2]) for half in (0, 1)])

    return kind(first, second), generate
