"""Call traced SIMD functions from Numba kernels, and cache one kernel per specialization.

A function decorated with `trace_intrinsic` runs once, while Numba compiles its caller. Its array arguments arrive as
`Pointer` and its numbers as `Value`, and operations on those emit LLVM instructions. The Python control flow around
them is evaluated at compile time, so its loops are unrolled.

A specialization is any hashable value with compile-time parameters. Numba cannot pass such a value, so a kernel
passes the string key that `register_specialization` returns.
"""

import hashlib
import inspect
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.cgutils import create_struct_proxy

from warpmill.core.jit import JitDecorator, compute_source_digest
from warpmill.drivers.cpu.scalars import IntrinsicDefinition, compile_kernel, define_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, get_llvm_type

type _TracedArgument = Pointer | Value | tuple[_TracedArgument, ...]

_TupleType = types.Tuple | types.UniTuple

_KEY_LENGTH = 20  # Hexadecimal digits.
_specializations: dict[str, Hashable] = {}


def register_specialization(specialization: Hashable, *dependencies: object) -> str:
    """Return the key under which traced functions receive `specialization`.

    The key is a digest of `repr(specialization)`, and of the source of this package and of those that define
    `dependencies`. A change to any of them therefore invalidates the kernels in Numba's cache.
    """
    source_files = [__file__, *(inspect.getfile(type(dependency)) for dependency in dependencies)]
    source_digest = compute_source_digest(*(Path(source_file).parent for source_file in source_files))
    digest = hashlib.sha256(f"{specialization!r} {source_digest}".encode())
    key = digest.hexdigest()[:_KEY_LENGTH]
    _specializations[key] = specialization
    return key


def compile_with_key(key: str) -> JitDecorator:
    """Return a decorator like `compile_kernel` whose cache entry is specific to `key`."""

    def compile_keyed_function(function: Callable[..., object]) -> Callable[..., object]:
        # Numba identifies a cache file by the source file and the qualified name of the function.
        function.__qualname__ = f"{function.__name__}_{key}"
        return compile_kernel(function)

    return compile_keyed_function


def trace_intrinsic(function: Callable[..., None]) -> Callable[[str, tuple[object, ...]], None]:
    """Convert `function` to an intrinsic that a kernel calls as `intrinsic(key, (argument, ...))`.

    `function` receives the specialization of `key`, then the arguments. A nested tuple arrives as a tuple.
    """

    def resolve_signature(typing_context: object, key: types.Type, arguments: _TupleType) -> IntrinsicDefinition | None:
        if not isinstance(key, types.StringLiteral):
            return None
        specialization = _specializations[key.literal_value]
        argument_types = _remove_literal_types(arguments)

        def emit_body(
            context: BaseContext, builder: ir.IRBuilder, signature: object, llvm_arguments: Sequence[ir.Value]
        ) -> None:
            function(specialization, *_wrap_tuple(context, builder, argument_types, llvm_arguments[1]))

        return types.none(key, argument_types), emit_body

    resolve_signature.__name__ = function.__name__
    return define_intrinsic(resolve_signature, prefer_literal=True)


def _remove_literal_types(tuple_type: _TupleType) -> _TupleType:
    """Return `tuple_type` with every literal, at any depth, replaced by its run-time type."""
    item_types = [
        _remove_literal_types(item_type) if isinstance(item_type, _TupleType) else types.unliteral(item_type)
        for item_type in tuple_type.types
    ]
    return types.Tuple(item_types)


def _wrap_tuple(
    context: BaseContext, builder: ir.IRBuilder, tuple_type: _TupleType, llvm_tuple: ir.Value
) -> tuple[_TracedArgument, ...]:
    """Unpack `llvm_tuple`, and wrap its arrays as `Pointer` and its numbers as `Value`."""
    items: list[_TracedArgument] = []
    for index, item_type in enumerate(tuple_type.types):
        llvm_item = builder.extract_value(llvm_tuple, index)
        if isinstance(item_type, _TupleType):
            items.append(_wrap_tuple(context, builder, item_type, llvm_item))
        elif isinstance(item_type, types.Array):
            array_struct = create_struct_proxy(item_type)(context, builder, value=llvm_item)
            items.append(Pointer(builder, array_struct.data, get_llvm_type(item_type.dtype.name)))
        else:
            items.append(Value(builder, llvm_item))
    return tuple(items)
