"""Short vectors of float32 for kernels, which numba does not form by itself from scattered reads and writes.

A vector is as long as the tuple `lanes`, so a kernel is compiled once for each length.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model


class _Vector(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"float32x{count}")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.count))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), ir.VectorType(ir.FloatType(), count).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """array[index : index + len(lanes)], of a flat array and unchecked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, len(lanes)), align=4)

    return _Vector(len(lanes))(array, types.intp, lanes), build


@intrinsic  # type: ignore[untyped-decorator]
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector.count), align=4)

    return types.void(array, types.intp, vector), build


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(typing: Any, total: Any, factor: Any, vector: Any) -> Any:
    """total + factor × vector"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        spread = arguments[0].type(ir.Undefined)
        for lane in range(vector.count):
            spread = builder.insert_element(spread, arguments[1], ir.IntType(32)(lane))
        return builder.fadd(arguments[0], builder.fmul(spread, arguments[2], flags=("fast",)), flags=("fast",))

    return total(total, types.float32, vector), build
