"""Numba decorators and bit-level intrinsics for scalar loops.

`compile_kernel` compiles a function that Python calls, and `compile_inline` a function that only kernels call.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from warpmill.core.jit import JitDecorator, compile_cached

# The return type of a Numba intrinsic's typing function: the signature, and the function that emits the LLVM IR.
type IntrinsicDefinition = tuple[object, Callable[..., ir.Value | None]]

# Kernels do not allocate, so `_nrt` disables Numba's reference counts, on which threads would contend.
# Numba has no public option that disables them.
_KERNEL_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INLINE_OPTIONS = {**_KERNEL_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}

compile_kernel: JitDecorator = compile_cached(Path(__file__).parent, **_KERNEL_OPTIONS)
compile_inline: JitDecorator = numba.njit(**INLINE_OPTIONS)
# Numba substitutes the body for each call before type inference. The key of a traced function then remains a literal.
expand_inline: JitDecorator = numba.njit(inline="always", **_KERNEL_OPTIONS)

_IS_ZERO_POISON = ir.Constant(ir.IntType(1), False)  # With False, LLVM defines the zero count of 0 as the bit width.


def define_intrinsic(
    typing_function: Callable[..., IntrinsicDefinition | None], prefer_literal: bool = False
) -> Callable[..., Any]:
    """Register `typing_function` as a Numba intrinsic. Callers omit its first parameter, the typing context.

    With `prefer_literal`, Numba tries the literal types of constant arguments first.
    """
    return intrinsic(prefer_literal=prefer_literal)(typing_function)


def _define_bit_count(word: types.Type, emit_count: Callable[..., ir.Value]) -> IntrinsicDefinition | None:
    """Define an intrinsic that returns `emit_count(builder, word)` in the type of `word`, which must be an integer."""
    if not isinstance(word, types.Integer):
        return None
    return word(word), lambda context, builder, signature, arguments: emit_count(builder, arguments[0])


@define_intrinsic
def count_set_bits(typing_context: object, word: types.Type) -> IntrinsicDefinition | None:
    """Return the population count of `word`."""
    return _define_bit_count(word, lambda builder, value: builder.ctpop(value))


@define_intrinsic
def count_trailing_zeros(typing_context: object, word: types.Type) -> IntrinsicDefinition | None:
    """Return the index of the lowest set bit of `word`, or its bit width if it is 0."""
    return _define_bit_count(word, lambda builder, value: builder.cttz(value, _IS_ZERO_POISON))


@define_intrinsic
def count_leading_zeros(typing_context: object, word: types.Type) -> IntrinsicDefinition | None:
    """Return the number of zero bits above the highest set bit of `word`."""
    return _define_bit_count(word, lambda builder, value: builder.ctlz(value, _IS_ZERO_POISON))


@define_intrinsic
def fma(typing_context: object, factor: types.Type, multiplier: types.Type, addend: types.Type) -> IntrinsicDefinition:
    """Return `factor * multiplier + addend` with a single rounding, in the type of `factor`."""
    return factor(factor, factor, factor), lambda context, builder, signature, arguments: builder.fma(*arguments)
