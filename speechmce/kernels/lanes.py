"""A SIMD vector for numba, so that a kernel reads as scalar code and does `LANES` jobs at once.

A lane vector comes from `load` or `broadcast` and takes `+ - * /`, comparisons, `maximum`,
`minimum` and `where`, with another vector or a number. It is a generic LLVM vector, so it
compiles for any processor.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import llvmlite.binding
import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import StarArgTuple
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any


def _register_width() -> int:
    features = numba.config.CPU_FEATURES
    if features is None:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    return 16 if "+avx512f" in features else 8


LANES = _register_width()


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


_SINGLE, _DOUBLE, _MASK = map(LanesType, (types.float32, types.float64, types.boolean))
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: LanesType) -> Any:
    """A vector as it is, or a number copied to every lane."""
    if isinstance(given, LanesType):
        return value
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    number = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(blank, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, _INTEGERS(0))


def _common_type(*operands: Any) -> LanesType | None:
    vectors = {operand for operand in operands if isinstance(operand, LanesType)}
    usable = all(isinstance(operand, LanesType | types.Number) for operand in operands)
    return vectors.pop() if usable and len(vectors) == 1 else None


def _define(function: Any, emit: Callable[..., Any], result: LanesType | None = None) -> None:
    """Teach numba a lane-by-lane function of two operands, of which one may be a number."""

    def typer(left: Any, right: Any) -> LanesType | None:
        common = _common_type(left, right)
        return None if common is None else result or common

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        common = _common_type(*signature.args)
        assert common is not None
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *pair, common) for pair in pairs))

    type_callable(function)(lambda context: typer)
    for operands in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *operands)(lower)


def maximum(left: Lanes, right: Lanes) -> Lanes:
    """The greater value in each lane."""
    raise TypeError("Lane vectors exist only inside kernels.")


def minimum(left: Lanes, right: Lanes) -> Lanes:
    """The lesser value in each lane."""
    raise TypeError("Lane vectors exist only inside kernels.")


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" lets a product and a sum fuse into one multiply-add.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _comparison(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(relation, a, b)


def _choice(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(relation, a, b), a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, "i" + _name), _arithmetic(_instruction))
_define(operator.lt, _comparison("<"), _MASK)
_define(operator.gt, _comparison(">"), _MASK)
_define(maximum, _choice(">"))
_define(minimum, _choice("<"))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where `mask` holds, and `otherwise` in the rest."""
    result = _common_type(chosen, otherwise) or _SINGLE

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], signature.args[1:], strict=True)
        return builder.select(
            arguments[0], *(_as_lanes(context, builder, *pair, result) for pair in pairs)
        )

    return result(mask, chosen, otherwise), emit


@intrinsic
def broadcast(typing: Any, number: Any) -> Any:
    """A float32 vector with `number` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[0], number, _SINGLE)

    return _SINGLE(number), emit


@intrinsic
def widen(typing: Any, single: Any) -> Any:
    """A float32 vector as float64."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fpext(arguments[0], context.get_value_type(_DOUBLE))

    return _DOUBLE(_SINGLE), emit


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: list[Any]) -> Any:
    """A vector pointer to an element. Indices that are left out are zero."""
    zero = context.get_constant(types.intp, 0)
    index = index + [zero] * (array_type.ndim - len(index))
    view = context.make_array(array_type)(context, builder, array)
    checked = context.enable_boundscheck
    if checked:
        last = [*index[:-1], builder.add(index[-1], zero.type(LANES - 1))]
        cgutils.get_item_pointer(context, builder, array_type, view, last, boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, array_type, view, index, boundscheck=checked)
    return builder.bitcast(first, context.get_value_type(LanesType(array_type.dtype)).as_pointer())


def _index_type(array: Any, index: tuple[Any, ...]) -> Any:
    if array.layout != "C":
        raise numba.TypingError("Lanes are loaded from and stored to C-contiguous arrays.")
    return StarArgTuple.from_types([types.intp] * len(index))


@intrinsic
def load(typing: Any, array: Any, *index: Any) -> Any:
    """`LANES` neighbours on the last axis, from `array[*index]` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = cgutils.unpack_tuple(builder, arguments[1])
        return builder.load(_address(context, builder, array, arguments[0], place), align=4)

    return LanesType(array.dtype)(array, _index_type(array, index)), emit


@intrinsic
def store(typing: Any, value: Any, array: Any, *index: Any) -> Any:
    """The inverse of `load`. A number fills every lane."""
    wanted = LanesType(array.dtype)
    if isinstance(value, LanesType) and value != wanted:
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = cgutils.unpack_tuple(builder, arguments[2])
        vector = _as_lanes(context, builder, arguments[0], value, wanted)
        builder.store(vector, _address(context, builder, array, arguments[1], place), align=4)

    return types.void(value, array, _index_type(array, index)), emit


@intrinsic
def at(typing: Any, array: Any, *index: Any) -> Any:
    """`array[*index]` without the test for negative indices, which slows a tight loop."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        place, checked = cgutils.unpack_tuple(builder, arguments[1]), context.enable_boundscheck
        return builder.load(
            cgutils.get_item_pointer(context, builder, array, view, place, boundscheck=checked)
        )

    return array.dtype(array, StarArgTuple.from_types([types.intp] * array.ndim)), emit


@intrinsic
def transpose(typing: Any, source: Any, start: Any, stride: Any, target: Any, row: Any) -> Any:
    """Set `target[row + i, lane] = source[start + lane * stride + i]` for `LANES` values of i."""
    half = LANES // 2
    zippers = [
        _INTEGERS([first + i // 2 + i % 2 * LANES for i in range(LANES)]) for first in (0, half)
    ]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        samples, offset, step, block, first_row = arguments
        vectors = []
        for _ in range(LANES):
            vectors.append(
                builder.load(_address(context, builder, source, samples, [offset]), align=4)
            )
            offset = builder.add(offset, step)
        # log2(LANES) perfect shuffles transpose a square.
        for _ in range(LANES.bit_length() - 1):
            vectors = [
                builder.shuffle_vector(vectors[i], vectors[i + half], zipper)
                for i in range(half)
                for zipper in zippers
            ]
        for i, vector in enumerate(vectors):
            place = [builder.add(first_row, first_row.type(i))]
            builder.store(vector, _address(context, builder, target, block, place), align=4)

    return types.void(source, types.intp, types.intp, target, types.intp), emit


_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


@intrinsic
def power_of_two(typing: Any, whole: Any) -> Any:
    """2 ** `whole`, for whole numbers from -126 to 127."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.add(builder.fptosi(arguments[0], _INTEGERS), _INTEGERS(_EXPONENT_BIAS))
        return builder.bitcast(builder.shl(biased, _INTEGERS(_MANTISSA_BITS)), _FLOATS)

    return _SINGLE(_SINGLE), emit


@intrinsic
def binary_exponent(typing: Any, positive: Any) -> Any:
    """The floor of the base-2 logarithm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.lshr(builder.bitcast(arguments[0], _INTEGERS), _INTEGERS(_MANTISSA_BITS))
        return builder.sitofp(builder.sub(biased, _INTEGERS(_EXPONENT_BIAS)), _FLOATS)

    return _SINGLE(_SINGLE), emit
