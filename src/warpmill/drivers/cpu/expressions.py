"""Call a traced SIMD function that has no specialization, and that may return a value, from a Numba kernel."""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.cgutils import create_struct_proxy

from warpmill.drivers.cpu.scalars import IntrinsicDefinition, define_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, get_llvm_type


def trace_expression(function: Callable[..., Value | None]) -> Callable[..., int]:
    """Convert `function` to an intrinsic that returns the scalar result of `function` as int64, or 0 for None.

    A kernel passes contiguous arrays and numbers, which `function` receives as `Pointer` and `Value`.
    """

    def resolve_signature(typing_context: object, *argument_types: types.Type) -> IntrinsicDefinition:
        def emit_body(
            context: BaseContext, builder: ir.IRBuilder, signature: object, llvm_arguments: Sequence[ir.Value]
        ) -> ir.Value:
            arguments: list[Pointer | Value] = []
            for index, argument_type in enumerate(argument_types):
                llvm_argument = builder.extract_value(llvm_arguments[0], index)
                if isinstance(argument_type, types.Array):
                    address = create_struct_proxy(argument_type)(context, builder, value=llvm_argument).data
                    arguments.append(Pointer(builder, address, get_llvm_type(argument_type.dtype.name)))
                else:
                    arguments.append(Value(builder, llvm_argument))
            result = function(*arguments)
            return ir.IntType(64)(0) if result is None else result.astype("int64").llvm_value

        return types.int64(types.StarArgTuple.from_types(argument_types)), emit_body

    resolve_signature.__name__ = function.__name__
    return define_intrinsic(resolve_signature)
