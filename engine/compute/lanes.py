"""Eight numbers at a time, for kernels whose loops the compiler cannot vectorise by itself.

Within a `kernel(lanes=True)`, lanes take `+ - * /`, `== < > >=`, `&`, `min` and `max`, with each
other or with a plain number. Arrays are contiguous and indexed as if flat, and no index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
_WHOLE = ir.IntType(32)
_COUNTING = ir.VectorType(_WHOLE, LANES)(list(range(LANES)))
intrinsic: Callable[[Any], Callable[..., Any]] = numba_intrinsic


class Lanes(types.Type):
    """numba's type for a vector of floats, signed whole numbers or truth values."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        vector = _vector(manager.lookup(kind.dtype).get_value_type())
        super().__init__(manager, kind, vector)  # type: ignore[no-untyped-call]


def _vector(element: Any) -> Any:
    return ir.VectorType(element, LANES)


def _common(*kinds: Any) -> Lanes:
    """The type that lanes meet in: the widest float among them. Plain numbers do not count."""
    dtypes = [kind.dtype for kind in kinds if isinstance(kind, Lanes)]
    return Lanes(next((one for one in (types.float64, types.float32) if one in dtypes), dtypes[0]))


def _converted(context: Any, code: Any, value: Any, kind: Any, wanted: Lanes) -> Any:
    """A number in every lane, or lanes of another type. Floats are cut off towards zero."""
    vector = context.get_value_type(wanted)
    if not isinstance(kind, Lanes):
        number = context.cast(code, value, kind, wanted.dtype)
        first = code.insert_element(vector(None), number, _WHOLE(0))
        return code.shuffle_vector(first, first, _vector(_WHOLE)(None))
    if kind == wanted:
        return value
    if types.int32 in (kind.dtype, wanted.dtype):
        return (code.sitofp if kind.dtype == types.int32 else code.fptosi)(value, vector)
    return (code.fpext if wanted.dtype == types.float64 else code.fptrunc)(value, vector)


def _define(functions: list[Any], emit: Any, *, compares: bool = False) -> None:
    """Let these functions of two numbers take lanes. `emit` gets (code, a, b, are floats)."""

    def typer(a: Any, b: Any) -> Any:
        if isinstance(a, Lanes) or isinstance(b, Lanes):
            return Lanes(types.boolean) if compares else _common(a, b)
        return None

    def lower(context: Any, code: Any, signature: Any, values: Any) -> Any:
        kind, given = _common(*signature.args), zip(values, signature.args, strict=True)
        a, b = (_converted(context, code, *one, kind) for one in given)
        return emit(code, a, b, isinstance(kind.dtype, types.Float))

    for function in functions:
        type_callable(function)(lambda _: typer)
        for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(function, *kinds)(lower)


def _arithmetic(name: str) -> Any:
    return lambda code, a, b, floats: (
        getattr(code, f"f{name}")(a, b, flags=["contract"]) if floats else getattr(code, name)(a, b)
    )


def _comparison(sign: str) -> Any:
    return lambda code, a, b, floats: (code.fcmp_ordered if floats else code.icmp_signed)(
        sign, a, b
    )


def _choice(sign: str) -> Any:
    """Where `a` is NaN this gives `b`, so a clamped index is always a valid one."""
    return lambda code, a, b, floats: code.select(_comparison(sign)(code, a, b, floats), a, b)


_define([operator.add, operator.iadd], _arithmetic("add"))
_define([operator.sub], _arithmetic("sub"))
_define([operator.mul], _arithmetic("mul"))
_define([operator.truediv], _arithmetic("div"))
_define([operator.and_], lambda code, a, b, _: code.and_(a, b))
_define([min], _choice("<"))
_define([max], _choice(">"))
_define([operator.eq], _comparison("=="), compares=True)
_define([operator.lt], _comparison("<"), compares=True)
_define([operator.gt], _comparison(">"), compares=True)
_define([operator.ge], _comparison(">="), compares=True)


@intrinsic
def lanes_of(typing: Any, value: Any, dtype: Any) -> Any:
    """A number in every lane, or lanes as another `dtype`. Floats are cut off towards zero."""
    wanted = Lanes(dtype.instance_type)
    return wanted(value, dtype), lambda context, code, _, values: _converted(
        context, code, values[0], value, wanted
    )


@intrinsic
def counting(typing: Any) -> Any:
    """The whole numbers from 0 to 7."""
    return Lanes(types.int32)(), lambda *_: _COUNTING


@intrinsic
def where(typing: Any, truth: Any, yes: Any, no: Any) -> Any:
    """As NumPy's."""
    kind = _common(yes, no)

    def emit(context: Any, code: Any, _: Any, values: Any) -> Any:
        choices = zip(values[1:], (yes, no), strict=True)
        return code.select(values[0], *(_converted(context, code, *one, kind) for one in choices))

    return kind(truth, yes, no), emit


@intrinsic
def in_any(typing: Any, truth: Any) -> Any:
    """Whether any lane is true."""
    bits = ir.IntType(LANES)
    return types.boolean(truth), lambda _, code, __, values: code.icmp_unsigned(
        "!=", code.bitcast(values[0], bits), bits(0)
    )


def _function_of_floats(name: str) -> Callable[..., Any]:
    def typed(typing: Any, lanes: Any) -> Any:
        full_name = f"llvm.{name}.v{LANES}f{lanes.dtype.bitwidth}"
        return lanes(lanes), lambda _, code, __, values: _call(
            code, full_name, values[0].type, *values
        )

    return intrinsic(typed)


def _call(code: Any, name: str, result: Any, *values: Any) -> Any:
    form = ir.FunctionType(result, [value.type for value in values])
    return code.call(cgutils.get_or_insert_function(code.module, form, name), values)


floor, rint = map(_function_of_floats, ("floor", "rint"))


@intrinsic
def power(typing: Any, lanes: Any, exponent: Any) -> Any:
    """As `**`. The lanes are raised one by one, so this is slow."""

    def emit(context: Any, code: Any, _: Any, values: Any) -> Any:
        exponents = _converted(context, code, values[1], exponent, lanes)
        return _call(code, f"llvm.pow.v{LANES}f32", exponents.type, values[0], exponents)

    return lanes(lanes, exponent), emit


def _address(context: Any, code: Any, array: Any, value: Any, at: Any) -> Any:
    assert array.layout == "C"
    return code.gep(context.make_array(array)(context, code, value).data, [at])


def _access(context: Any, code: Any, array: Any, values: Any, slot: Any, *, writes: bool) -> None:
    """Move lanes between `slot` and an array, given the array, the index and the count."""
    vector, count = slot.type.pointee, values[2]
    place = code.bitcast(_address(context, code, array, *values[:2]), vector.as_pointer())
    with code.if_else(code.icmp_signed(">=", count, count.type(LANES)), True) as (whole, part):
        with whole:
            source, target = (slot, place) if writes else (place, slot)
            code.store(code.load(source, align=1), target, align=1)
        with part:
            counts = _converted(context, code, count, types.intp, Lanes(types.int32))
            first = _WHOLE(1), code.icmp_signed("<", _COUNTING, counts)
            suffix = f"v{LANES}{vector.element.intrinsic_name}.p0"
            if writes:
                arguments = code.load(slot), place, *first
                _call(code, f"llvm.masked.store.{suffix}", ir.VoidType(), *arguments)
            else:
                name = f"llvm.masked.load.{suffix}"
                code.store(_call(code, name, vector, place, *first, vector(None)), slot)


@intrinsic
def load(typing: Any, array: Any, at: Any, count: Any) -> Any:
    """The values from an index on. If their `count` is below eight, the other lanes are 0."""
    kind = Lanes(array.dtype)

    def emit(context: Any, code: Any, _: Any, values: Any) -> Any:
        slot = cgutils.alloca_once(code, context.get_value_type(kind))
        _access(context, code, array, values, slot, writes=False)
        return code.load(slot)

    return kind(array, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, at: Any, count: Any, lanes: Any) -> Any:
    """Write lanes from an index on, but no more than `count` of them."""

    def emit(context: Any, code: Any, _: Any, values: Any) -> None:
        vector = _converted(context, code, values[3], lanes, Lanes(array.dtype))
        _access(context, code, array, values, cgutils.alloca_once_value(code, vector), writes=True)

    return types.void(array, types.intp, types.intp, lanes), emit


@intrinsic
def pairs(typing: Any, array: Any, start: Any, indices: Any) -> Any:
    """The values at `start` plus each index, and those right after them. Each has four bytes."""
    kind, both = Lanes(array.dtype), ir.DoubleType()

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        first, halves = _address(context, code, array, *values[:2]), []
        # In this order, parting the pairs moves nothing between the halves of a register.
        for half in ((0, 1, 4, 5), (2, 3, 6, 7)):
            read = ir.VectorType(both, len(half))(None)
            for place, lane in enumerate(half):
                index = code.zext(code.extract_element(values[2], _WHOLE(lane)), cgutils.intp_t)
                pair = code.load(code.bitcast(code.gep(first, [index]), both.as_pointer()), align=4)
                read = code.insert_element(read, pair, _WHOLE(place))
            halves.append(code.bitcast(read, context.get_value_type(kind)))
        orders = ([at + side for at in (0, 2, 8, 10, 4, 6, 12, 14)] for side in (0, 1))
        parted = [code.shuffle_vector(*halves, _vector(_WHOLE)(order)) for order in orders]
        return context.make_tuple(code, signature.return_type, parted)

    return types.UniTuple(kind, 2)(array, types.intp, indices), emit
