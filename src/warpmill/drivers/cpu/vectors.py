"""Explicit SIMD operations that emit LLVM IR, for loops that Numba's vectorizer leaves scalar.

The functions that use these types run at compile time: see `tracing`.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
import numpy.typing as npt
from llvmlite import binding, ir

type Operand = Value | int | float

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_FLOAT_TYPES = {"float32": ir.FloatType(), "float64": ir.DoubleType()}
_CACHE_LINE_BYTES = 64
_AVX512_BYTES = 64
_AVX2_BYTES = 32
_BASELINE_VECTOR_BYTES = 16  # SSE2 and NEON.
_AVX512_INT64_LANES = 8
# A bitwise function of these three bytes evaluates to its truth table, in the bit order of VPTERNLOG.
_TRUTH_TABLE_INPUTS = (0xF0, 0xCC, 0xAA)


@cache
def get_register_bytes() -> int:
    """Return the width of the vector registers of the CPU for which Numba compiles."""
    cpu_features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    if cpu_features is None:
        cpu_features = binding.get_host_cpu_features().flatten()
    if "+avx512bw" in cpu_features:
        return _AVX512_BYTES
    if "+avx2" in cpu_features:
        return _AVX2_BYTES
    return _BASELINE_VECTOR_BYTES


def allocate_aligned(element_count: int, dtype: npt.DTypeLike) -> np.ndarray:
    """Return `element_count` zeros whose address is aligned to a cache line."""
    byte_count = element_count * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[offset : offset + byte_count].view(dtype)


def get_llvm_type(dtype: str) -> ir.Type:
    """Return the LLVM type of `dtype`. NumPy has no 128-bit integer, so complex128 denotes i128."""
    return _FLOAT_TYPES.get(dtype) or ir.IntType(8 * np.dtype(dtype).itemsize)


def _get_vector_type(element_type: ir.Type, lane_count: int) -> ir.Type:
    """Return the type of `lane_count` elements, or `element_type` itself if `lane_count` is 0."""
    return ir.VectorType(element_type, lane_count) if lane_count else element_type


def _define_binary_operator(
    integer_instruction: str, float_instruction: str = "", is_reflected: bool = False
) -> Callable[["Value", Operand], "Value"]:
    """Return an operator method that emits `integer_instruction` or `float_instruction`, by operand type."""

    def emit_operation(self: "Value", other: Operand) -> "Value":
        operands = self._coerce_operands(other)
        if is_reflected:
            operands.reverse()
        instruction = float_instruction if self.is_float else integer_instruction
        return self._wrap_llvm(getattr(self.builder, instruction)(*operands))

    return emit_operation


def _define_comparison(operator: str) -> Callable[["Value", Operand], "Value"]:
    """Return a method that emits the ordered or signed comparison `operator`."""

    def emit_comparison(self: "Value", other: Operand) -> "Value":
        compare_operands = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return self._wrap_llvm(compare_operands(operator, *self._coerce_operands(other)))

    return emit_comparison


class Value:
    """A traced scalar or vector. `lane_count` is 0 for a scalar.

    Integers are signed, but `>>` is a logical shift and `/` truncates. The second operand of an operation is cast to
    the element type of the first, and scalars are broadcast. `astype`, `view`, `minimum` and `maximum` follow NumPy.
    """

    def __init__(self, builder: ir.IRBuilder, llvm_value: ir.Value) -> None:
        self.builder = builder
        self.llvm_value = llvm_value
        self.lane_count: int = getattr(llvm_value.type, "count", 0)
        self.element_type = getattr(llvm_value.type, "element", llvm_value.type)
        self.is_float = not isinstance(self.element_type, ir.IntType)

    __add__ = __radd__ = _define_binary_operator("add", "fadd")
    __mul__ = __rmul__ = _define_binary_operator("mul", "fmul")
    __sub__ = _define_binary_operator("sub", "fsub")
    __rsub__ = _define_binary_operator("sub", "fsub", is_reflected=True)
    __truediv__ = _define_binary_operator("sdiv", "fdiv")
    __and__ = _define_binary_operator("and_")
    __or__ = _define_binary_operator("or_")
    __xor__ = _define_binary_operator("xor")
    __lshift__ = _define_binary_operator("shl")
    __rshift__ = _define_binary_operator("lshr")
    __lt__ = _define_comparison("<")
    __le__ = _define_comparison("<=")
    __gt__ = _define_comparison(">")
    __ge__ = _define_comparison(">=")
    is_equal = _define_comparison("==")

    def __invert__(self) -> "Value":
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("a traced Value has no truth value at compile time; use select_values")

    def create_constant(self, constant: float, dtype: str) -> "Value":
        """Return the scalar `constant` of `dtype`, in the function that this value belongs to."""
        return self._wrap_llvm(ir.Constant(get_llvm_type(dtype), constant))

    def astype(self, dtype: str) -> "Value":
        """Convert each element to `dtype`."""
        return self._cast_elements(get_llvm_type(dtype))

    def view(self, dtype: str) -> "Value":
        """Reinterpret the bits of each element as `dtype`, which must have the same size."""
        target_type = _get_vector_type(get_llvm_type(dtype), self.lane_count)
        return self._wrap_llvm(self.builder.bitcast(self.llvm_value, target_type))

    def broadcast_to_lanes(self, lane_count: int) -> "Value":
        """Return this scalar in `lane_count` lanes. A vector, or a `lane_count` of 0, leaves the value unchanged."""
        if self.lane_count or not lane_count:
            return self
        zero_vector = ir.Constant(ir.VectorType(self.element_type, lane_count), None)
        vector = self.builder.insert_element(zero_vector, self.llvm_value, _INT32(0))
        zero_indices = ir.Constant(ir.VectorType(_INT32, lane_count), None)
        return self._wrap_llvm(self.builder.shuffle_vector(vector, vector, zero_indices))

    def pack_mask_bits(self) -> "Value":
        """Pack this boolean vector into an int32, with lane 0 in the lowest bit."""
        packed_bits = self.builder.bitcast(self.llvm_value, ir.IntType(self.lane_count))
        return self._wrap_llvm(self.builder.zext(packed_bits, _INT32))

    def create_lane_indices(self, lane_count: int) -> "Value":
        """Return the vector from 0 to `lane_count - 1`, in the element type of this value."""
        return self._wrap_llvm(ir.VectorType(self.element_type, lane_count)(list(range(lane_count))))

    def shuffle_lanes(self, lane_indices: Sequence[int], other: "Value") -> "Value":
        """Return the `lane_indices` of the concatenation of this vector and `other`."""
        index_vector = ir.VectorType(_INT32, len(lane_indices))(list(lane_indices))
        return self._wrap_llvm(self.builder.shuffle_vector(self.llvm_value, other.llvm_value, index_vector))

    def shift_lanes(self, distance: int, fill_vector: "Value") -> "Value":
        """Shift each element up by `distance` lanes, and fill the lowest lanes from `fill_vector`."""
        fill_indices = range(self.lane_count, self.lane_count + min(distance, self.lane_count))
        return self.shuffle_lanes([*fill_indices, *range(self.lane_count - distance)], fill_vector)

    def select_values(self, if_true: Operand, if_false: Operand) -> "Value":
        """Return `if_true` where this condition is true, else `if_false`. At least one must be a `Value`."""
        if isinstance(if_true, Value):
            true_operand, false_operand = if_true._coerce_operands(if_false, min_lane_count=self.lane_count)
        elif isinstance(if_false, Value):
            false_operand, true_operand = if_false._coerce_operands(if_true, min_lane_count=self.lane_count)
        else:
            raise TypeError(f"if_true or if_false must be a Value (got if_true={if_true}, if_false={if_false})")
        return self._wrap_llvm(self.builder.select(self.llvm_value, true_operand, false_operand))

    def minimum(self, other: Operand) -> "Value":
        return (self < other).select_values(self, other)

    def maximum(self, other: Operand) -> "Value":
        return (self > other).select_values(self, other)

    def call_intrinsic(self, name: str, *other_operands: Operand) -> "Value":
        """Call the LLVM intrinsic `name`, such as fma, sqrt or ctpop, whose operands and result have one type."""
        operands = self._coerce_operands(*other_operands)
        result_type = operands[0].type
        type_suffix = self.element_type.intrinsic_name
        if isinstance(result_type, ir.VectorType):
            type_suffix = f"v{result_type.count}{type_suffix}"
        return self._emit_call(f"llvm.{name}.{type_suffix}", operands)

    def apply_ternary_logic(
        self, function: Callable[..., Any], second_operand: "Value", third_operand: "Value"
    ) -> "Value":
        """Apply the bitwise `function`, which also accepts integers, to self, `second_operand` and `third_operand`.

        AVX-512 computes any such function in one instruction, which LLVM often fails to select.
        """
        if get_register_bytes() < _AVX512_BYTES or self.element_type.width < _INT64.width:
            return function(self, second_operand, third_operand)
        truth_table = function(*_TRUTH_TABLE_INPUTS) & 0xFF
        operands = [self._wrap_llvm(operand) for operand in self._coerce_operands(second_operand, third_operand)]
        return self._emit_ternary_logic(operands, truth_table, range(operands[0].lane_count))

    def _emit_ternary_logic(self, operands: list["Value"], truth_table: int, lanes: range) -> "Value":
        """Apply `truth_table` to the `lanes` of `operands`, with one VPTERNLOGQ instruction per register."""
        if len(lanes) == _AVX512_INT64_LANES:
            registers = [operand.shuffle_lanes(lanes, operand).llvm_value for operand in operands]
            return self._emit_call("llvm.x86.avx512.pternlog.q.512", [*registers, _INT32(truth_table)])
        half_count = len(lanes) // 2
        lower_half = self._emit_ternary_logic(operands, truth_table, lanes[:half_count])
        upper_half = self._emit_ternary_logic(operands, truth_table, lanes[half_count:])
        return lower_half.shuffle_lanes(range(len(lanes)), upper_half)

    def _emit_call(self, intrinsic_name: str, operands: list[ir.Value]) -> "Value":
        """Call `intrinsic_name`, whose result has the type of its first operand."""
        function_type = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
        function = self.builder.module.declare_intrinsic(intrinsic_name, fnty=function_type)
        return self._wrap_llvm(self.builder.call(function, operands))

    def _wrap_llvm(self, llvm_value: ir.Value) -> "Value":
        return Value(self.builder, llvm_value)

    def _coerce_operands(self, *other_operands: Operand, min_lane_count: int = 0) -> list[ir.Value]:
        """Return this value and `other_operands` with this element type and a common lane count."""
        values = [self]
        for operand in other_operands:
            if isinstance(operand, Value):
                values.append(operand._cast_elements(self.element_type))
            else:
                values.append(self._wrap_llvm(ir.Constant(self.element_type, operand)))
        lane_count = max(min_lane_count, *(value.lane_count for value in values))
        return [value.broadcast_to_lanes(lane_count).llvm_value for value in values]

    def _cast_elements(self, element_type: ir.Type) -> "Value":
        """Convert each element to `element_type`. At least one type must be an integer. A boolean becomes 0 or 1."""
        if element_type == self.element_type:
            return self
        if self.is_float:
            emit_cast = self.builder.fptosi
        elif not isinstance(element_type, ir.IntType):
            emit_cast = self.builder.sitofp
        elif element_type.width < self.element_type.width:
            emit_cast = self.builder.trunc
        elif self.element_type.width == 1:
            emit_cast = self.builder.zext
        else:
            emit_cast = self.builder.sext
        return self._wrap_llvm(emit_cast(self.llvm_value, _get_vector_type(element_type, self.lane_count)))


class Pointer:
    """A traced address of items that are `stride` elements apart. Accesses are not bounds-checked.

    An item is a vector of `lane_count` consecutive elements, or a scalar if `lane_count` is 0.
    """

    def __init__(
        self,
        builder: ir.IRBuilder,
        address: ir.Value,
        element_type: ir.Type,
        lane_count: int = 0,
        stride: Value | int = 1,
    ) -> None:
        self.builder = builder
        self.address = address
        self.element_type = element_type
        self.lane_count = lane_count
        self.stride = stride

    def view_as_vectors(self, lane_count: int, stride: Value | int | None = None) -> "Pointer":
        """Return a pointer to items of `lane_count` elements. They are contiguous unless `stride` is given."""
        if stride is None:
            stride = max(lane_count, 1)
        return Pointer(self.builder, self.address, self.element_type, lane_count, stride)

    def view(self, dtype: str) -> "Pointer":
        """Return a pointer to contiguous scalars of `dtype` at the same address."""
        element_type = get_llvm_type(dtype)
        return Pointer(self.builder, self.builder.bitcast(self.address, element_type.as_pointer()), element_type)

    def __add__(self, index: Value | int) -> "Pointer":
        int64_index = Value(self.builder, _INT64(0)) + index
        address = self.builder.gep(self.address, [(int64_index * self.stride).llvm_value])
        return Pointer(self.builder, address, self.element_type, self.lane_count, self.stride)

    def __getitem__(self, index: Value | int) -> Value:
        if isinstance(index, Value) and index.lane_count:
            return self._gather_lanes(index)
        return Value(self.builder, self.builder.load((self + index)._cast_to_item_pointer(), align=1))

    def __setitem__(self, index: Value | int, value: Operand) -> None:
        zero_element = Value(self.builder, ir.Constant(self.element_type, None))
        _, item = zero_element._coerce_operands(value, min_lane_count=self.lane_count)
        self.builder.store(item, (self + index)._cast_to_item_pointer(), align=1)

    def load_items(self, item_count: int) -> list[Value]:
        """Load the first `item_count` items."""
        return [self[index] for index in range(item_count)]

    def store_items(self, values: Sequence[Value]) -> None:
        """Store `values` in the first items."""
        for index, value in enumerate(values):
            self[index] = value

    def _cast_to_item_pointer(self) -> ir.Value:
        return self.builder.bitcast(self.address, _get_vector_type(self.element_type, self.lane_count).as_pointer())

    def _gather_lanes(self, indices: Value) -> Value:
        """Load, for each lane k, the item `indices[k]`. If items are vectors, load only lane k of that item."""
        result = ir.Constant(ir.VectorType(self.element_type, indices.lane_count), None)
        for lane in range(indices.lane_count):
            index = Value(self.builder, self.builder.extract_element(indices.llvm_value, _INT32(lane)))
            item_elements = (self + index).view_as_vectors(0)
            element = item_elements[lane if self.lane_count else 0]
            result = self.builder.insert_element(result, element.llvm_value, _INT32(lane))
        return Value(self.builder, result)


def emit_loop(
    start: Value | int, stop: Value, initial_values: Sequence[object], body: Callable[..., Sequence[object] | None]
) -> list[Any]:
    """Emit the run-time loop `for index in range(start, stop): values = body(index, *values)`, and return `values`.

    `initial_values` contains values or nested lists of values. `body` may return None if it is empty.
    """
    builder = stop.builder

    def allocate_variable(initial_value: Value) -> ir.Value:
        # LLVM promotes a stack slot to a register only if it is allocated in the entry block.
        with builder.goto_entry_block():
            variable = builder.alloca(initial_value.llvm_value.type)
        store_variable(variable, initial_value)
        return variable

    def store_variable(variable: ir.Value, value: Value) -> None:
        builder.store(value.llvm_value, variable)

    def load_variable(variable: ir.Value) -> Value:
        return Value(builder, builder.load(variable))

    variables = _map_nested_lists(allocate_variable, list(initial_values))
    stop_index, start_index = stop.astype("int64")._coerce_operands(start)
    preheader_block = builder.block
    condition_block = builder.append_basic_block("loop.condition")
    body_block = builder.append_basic_block("loop.body")
    exit_block = builder.append_basic_block("loop.exit")
    builder.branch(condition_block)

    builder.position_at_end(condition_block)
    index = builder.phi(_INT64, name="loop.index")
    index.add_incoming(start_index, preheader_block)
    builder.cbranch(builder.icmp_signed("<", index, stop_index), body_block, exit_block)

    builder.position_at_end(body_block)
    updated_values = body(Value(builder, index), *_map_nested_lists(load_variable, variables))
    _map_nested_lists(store_variable, variables, list(updated_values or ()))
    index.add_incoming(builder.add(index, _INT64(1)), builder.block)
    builder.branch(condition_block)

    builder.position_at_end(exit_block)
    return _map_nested_lists(load_variable, variables)


def _map_nested_lists(function: Callable[..., object], *nested_lists: list) -> list:
    """Apply `function` to the corresponding leaves of `nested_lists`, which must have the same structure."""
    return [
        _map_nested_lists(function, *items) if isinstance(items[0], list) else function(*items)
        for items in zip(*nested_lists, strict=True)
    ]
