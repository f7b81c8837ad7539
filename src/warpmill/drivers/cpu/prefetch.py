"""A Numba intrinsic that starts loading an array element into the cache, so that several cache misses overlap."""

from collections.abc import Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.cgutils import create_struct_proxy, get_or_insert_function

from warpmill.drivers.cpu.scalars import IntrinsicDefinition, define_intrinsic

_INT32 = ir.IntType(32)
_PREFETCH_FLAGS = (_INT32(0), _INT32(3), _INT32(1))  # A read, into every cache level, of data and not of code.


@define_intrinsic
def prefetch_element(typing_context: object, array: types.Type, index: types.Type) -> IntrinsicDefinition:
    """Prefetch `array[index]` of a contiguous `array`. An `index` that is out of bounds has no effect."""

    def emit_prefetch(
        context: BaseContext, builder: ir.IRBuilder, signature: object, arguments: Sequence[ir.Value]
    ) -> None:
        array_struct = create_struct_proxy(array)(context, builder, value=arguments[0])
        address = builder.bitcast(builder.gep(array_struct.data, [arguments[1]]), ir.IntType(8).as_pointer())
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in _PREFETCH_FLAGS)])
        function = get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, *_PREFETCH_FLAGS])

    return types.none(array, types.int64), emit_prefetch
