"""512-bit vectors for Numba, so that hot loops read like scalar code and never depend on the auto-vectoriser.

They are generic LLVM vectors: AVX-512 takes one register for each, AVX2 two and NEON four. Operators work lane by
lane and accept scalars. Comparisons give masks for `where`. All of this exists only inside compiled functions.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, config
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

BYTES = 64
FEATURES = config.CPU_FEATURES or codegen.get_host_cpu_features()  # type: ignore[attr-defined]
REGISTER_LANES = 16 if "+avx512bw" in FEATURES else 8
"""Of 32 bits. Loops that keep many values live use vectors of this width, so that none spills."""

intrinsic: Any = extending.intrinsic
"""Untyped, because callers do not pass the first parameter of the functions that it wraps."""

Vector = Any
"""The lanes of one vector."""
Vectors = Any
"""An array of vectors, indexed without checks. It borrows its memory, and fewer indices give a part of it."""


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """An array whose vectors do not straddle cache lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size + BYTES, np.uint8)
    start = -buffer.ctypes.data % BYTES
    return buffer[start : start + size].view(dtype).reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    array = aligned_empty(shape, dtype)
    array.fill(0)
    return array


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype, self.lanes = dtype, lanes or 8 * BYTES // dtype.bitwidth
        super().__init__(f"vector({dtype}, {self.lanes})")


class VectorsType(types.Type):
    def __init__(self, vector: VectorType, ndim: int) -> None:
        self.vector, self.ndim = vector, ndim
        super().__init__(f"vectors({vector}, {ndim})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.lanes))


@register_model(VectorsType)
class _VectorsModel(models.StructModel):
    def __init__(self, manager: Any, kind: VectorsType) -> None:
        members = [("data", types.CPointer(kind.vector)), ("strides", types.UniTuple(types.intp, kind.ndim))]
        super().__init__(manager, kind, members)


def _spread(context: Any, builder: Any, value: Any, source: Any, kind: VectorType) -> Any:
    """A vector as it is, or a scalar in every lane."""
    if isinstance(source, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(kind), None)
    first = builder.insert_element(empty, context.cast(builder, value, source, kind.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), kind.lanes), None))


def _common(*operands: Any) -> VectorType | None:
    kinds = {operand for operand in operands if isinstance(operand, VectorType)}
    numeric = all(isinstance(operand, VectorType | types.Number) for operand in operands)
    return kinds.pop() if numeric and len(kinds) == 1 else None


# Arrays of vectors


def _borrow(context: Any, builder: Any, kind: VectorsType, data: Any, shape: list[Any]) -> Any:
    strides = [context.get_constant(types.intp, 1)]
    for size in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], size))
    result = cgutils.create_struct_proxy(kind)(context, builder)
    result.data = builder.bitcast(data, context.get_value_type(kind.vector).as_pointer())
    result.strides = cgutils.pack_array(builder, strides)
    return result._getvalue()


def _view(n_bytes: int) -> Any:
    @intrinsic
    def view(typing: Any, array: Any) -> Any:
        if array.layout != "C":
            return None
        kind = VectorsType(VectorType(array.dtype, 8 * n_bytes // array.dtype.bitwidth), array.ndim - 1)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            source = context.make_array(array)(context, builder, arguments[0])
            return _borrow(context, builder, kind, source.data, cgutils.unpack_tuple(builder, source.shape)[:-1])

        return kind(array), generate

    return view


vectors = _view(BYTES)
"""View a C-ordered array whose last axis is one vector. It must be an argument, so that it outlives the view."""
registers = _view(4 * REGISTER_LANES)
"""The same for a last axis that fills one register."""
quads = _view(32)
"""The same for a last axis of four 64-bit numbers."""


@intrinsic(prefer_literal=True)
def scratch(typing: Any, dtype: Any, size: Any) -> Any:
    """A constant number of vectors on the stack, uninitialised."""
    kind = VectorsType(VectorType(dtype.instance_type), 1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Numba's own helper would fill the memory with zeros on every call.
        with builder.goto_entry_block():
            data = builder.alloca(ir.ArrayType(context.get_value_type(kind.vector), size.literal_value))
        data.align = BYTES
        return _borrow(context, builder, kind, data, [None])

    return kind(dtype, size), generate


def _indexed(array: Any, index: Any) -> Any:
    if not isinstance(array, VectorsType):
        return None
    left = array.ndim - (len(index) if isinstance(index, types.BaseTuple) else 1)
    return VectorsType(array.vector, left) if left else array.vector


type_callable(operator.getitem)(lambda _: _indexed)
type_callable(operator.setitem)(lambda _: lambda array, index, value: _indexed(array, index) and types.none)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, list[Any]]:
    """The address at an index, and the strides that remain."""
    kind, index_kind = signature.args[:2]
    array = cgutils.create_struct_proxy(kind)(context, builder, arguments[0])
    strides = [*cgutils.unpack_tuple(builder, array.strides)[:-1], context.get_constant(types.intp, 1)]
    indices = [(arguments[1], index_kind)]
    if isinstance(index_kind, types.BaseTuple):
        kinds: Any = index_kind
        indices = list(zip(cgutils.unpack_tuple(builder, arguments[1]), kinds, strict=True))
    address = array.data
    for (index, source), stride in zip(indices, strides, strict=False):
        address = builder.gep(address, [builder.mul(context.cast(builder, index, source, types.intp), stride)])
    return address, strides[len(indices) :]


@lower_builtin(operator.getitem, VectorsType, types.Any)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, strides = _locate(context, builder, signature, arguments)
    if not strides:
        return builder.load(address, align=1)
    part = cgutils.create_struct_proxy(signature.return_type)(context, builder)
    part.data, part.strides = address, cgutils.pack_array(builder, strides)
    return part._getvalue()


@lower_builtin(operator.setitem, VectorsType, types.Any, types.Any)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = _spread(context, builder, arguments[2], signature.args[2], signature.args[0].vector)
    builder.store(value, _locate(context, builder, signature, arguments)[0], align=1)
    return context.get_dummy_value()


# Operators


def _define(function: Any, emit: Callable[[Any, bool, Any, Any], Any], gives_mask: bool = False) -> None:
    def result(left: Any, right: Any) -> Any:
        kind = _common(left, right)
        return VectorType(types.boolean, kind.lanes) if kind and gives_mask else kind

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = _common(*signature.args)
        assert kind is not None
        operands = (_spread(context, builder, *pair, kind) for pair in zip(arguments, signature.args, strict=True))
        return emit(builder, isinstance(kind.dtype, types.Float), *operands)

    type_callable(function)(lambda _: result)
    for pair in [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]:
        lower_builtin(function, *pair)(lower)


def _instruction(for_integers: str, for_floats: str) -> Callable[[Any, bool, Any, Any], Any]:
    def emit(builder: Any, real: bool, a: Any, b: Any) -> Any:
        # Only the screens work in float32. They allow for rounding, so they may fuse a product with a sum.
        flags = {"flags": ["contract"]} if isinstance(a.type.element, ir.FloatType) else {}
        return getattr(builder, for_floats if real else for_integers)(a, b, **flags)

    return emit


def _comparison(symbol: str) -> Callable[[Any, bool, Any, Any], Any]:
    return lambda builder, real, a, b: (builder.fcmp_ordered if real else builder.icmp_signed)(symbol, a, b)


def maximum(a: Vector, b: Vector) -> Vector:
    """Gives `b` where `a` is NaN."""
    raise NotImplementedError("only in compiled code")


def minimum(a: Vector, b: Vector) -> Vector:
    """Gives `b` where `a` is NaN."""
    raise NotImplementedError("only in compiled code")


for _name, _instructions in {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("", "fdiv"),
    "and": ("and_", ""),
    "or": ("or_", ""),
    "xor": ("xor", ""),
    "lshift": ("shl", ""),
    "rshift": ("ashr", ""),
}.items():
    _define(getattr(operator, f"__{_name}__"), _instruction(*_instructions))
    _define(getattr(operator, f"__i{_name}__"), _instruction(*_instructions))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _comparison(_symbol), gives_mask=True)
_define(maximum, lambda builder, real, a, b: builder.select(_comparison(">")(builder, real, a, b), a, b))
_define(minimum, lambda builder, real, a, b: builder.select(_comparison("<")(builder, real, a, b), a, b))


# Functions


@intrinsic
def full(typing: Any, value: Any) -> Any:
    """A scalar in every lane. Its type sets the vector's."""
    kind = VectorType(value)
    return kind(value), lambda context, builder, _, arguments: _spread(context, builder, arguments[0], value, kind)


@intrinsic
def spread(typing: Any, array: Any, index: Any) -> Any:
    """One item of a flat array in every lane of a register, without checks."""
    kind = VectorType(array.dtype, REGISTER_LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        return _spread(context, builder, builder.load(address), array.dtype, kind)

    return kind(array, types.intp), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to load an item of a C-ordered array into cache. An index past its end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        # For reading, into the nearest cache, as data.
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    kind = _common(a, b)
    assert kind is not None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choices = (_spread(context, builder, *pair, kind) for pair in zip(arguments[1:], (a, b), strict=True))
        return builder.select(arguments[0], *choices)

    return kind(mask, a, b), generate


def _llvm_function(name: str, reduces: bool = False) -> Any:
    @intrinsic
    def function(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind, letter = arguments[0].type, "f" if isinstance(vector.dtype, types.Float) else "i"
            symbol = f"llvm.{name}.v{vector.lanes}{letter}{vector.dtype.bitwidth}"
            prototype = ir.FunctionType(kind.element if reduces else kind, [kind])
            return builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), arguments)

        return (vector.dtype if reduces else vector)(vector), generate

    return function


sqrt = _llvm_function("sqrt")
magnitude = _llvm_function("fabs")
bit_count = _llvm_function("ctpop")
sum_of_lanes = _llvm_function("vector.reduce.add", reduces=True)


@intrinsic
def sum_of_bytes(typing: Any, vector: Any) -> Any:
    """Of unsigned bytes, without wrapping around."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = builder.zext(arguments[0], ir.VectorType(cgutils.int32_t, vector.lanes))
        prototype, symbol = ir.FunctionType(cgutils.int32_t, [wide.type]), f"llvm.vector.reduce.add.v{vector.lanes}i32"
        return builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), [wide])

    return types.int32(vector), generate


def _conversion(dtype: Any) -> Any:
    @intrinsic
    def convert(typing: Any, vector: Any) -> Any:
        kind = VectorType(dtype, vector.lanes)
        instruction = "fpext" if dtype.bitwidth > vector.dtype.bitwidth else "fptrunc"
        if types.int32 in (vector.dtype, dtype):
            instruction = "fptosi" if dtype == types.int32 else "sitofp"

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(arguments[0], context.get_value_type(kind))

        return kind(vector), generate

    return convert


to_float32, to_float64, to_int32 = map(_conversion, (types.float32, types.float64, types.int32))


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    kind = VectorType(dtype.instance_type, vector.lanes * vector.dtype.bitwidth // dtype.instance_type.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(kind))

    return kind(vector, dtype), generate


@intrinsic
def mask_bits(typing: Any, mask: Any) -> Any:
    """The mask as a uint64, lane 0 in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.uint64(mask), generate


@intrinsic
def as_mask(typing: Any, word: Any) -> Any:
    """A lane for each of an integer's bits, lane 0 from the lowest."""
    kind = VectorType(types.boolean, word.bitwidth)
    return kind(word), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(kind))


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    return vector.dtype(vector, types.intp), lambda context, builder, _, args: builder.extract_element(*args)
