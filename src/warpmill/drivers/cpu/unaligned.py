"""A Numba intrinsic that loads several bytes at once, from any address."""

from collections.abc import Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.cgutils import create_struct_proxy

from warpmill.drivers.cpu.scalars import IntrinsicDefinition, define_intrinsic

WORD_BYTES = 8


@define_intrinsic
def load_word(typing_context: object, array: types.Type, offset: types.Type) -> IntrinsicDefinition:
    """Return the `WORD_BYTES` bytes from `offset` of the contiguous uint8 `array` as int64, without a bounds check."""

    def emit_load(
        context: BaseContext, builder: ir.IRBuilder, signature: object, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        array_struct = create_struct_proxy(array)(context, builder, value=arguments[0])
        address = builder.gep(array_struct.data, [arguments[1]])
        return builder.load(builder.bitcast(address, ir.IntType(8 * WORD_BYTES).as_pointer()), align=1)

    return types.int64(array, types.int64), emit_load
