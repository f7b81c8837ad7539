"""Emit a traced loop whose iteration count is unknown at its start."""

from collections.abc import Callable, Sequence

from warpmill.drivers.cpu.vectors import Value


def emit_while_loop(
    initial_values: Sequence[Value], condition: Callable[..., Value], body: Callable[..., Sequence[Value]]
) -> list[Value]:
    """Emit `while condition(*values): values = body(*values)` from `initial_values`, and return `values`."""
    builder = initial_values[0].builder
    preheader_block = builder.block
    condition_block = builder.append_basic_block("while.condition")
    body_block = builder.append_basic_block("while.body")
    exit_block = builder.append_basic_block("while.exit")
    builder.branch(condition_block)

    builder.position_at_end(condition_block)
    variables = [builder.phi(value.llvm_value.type) for value in initial_values]
    values = [Value(builder, variable) for variable in variables]
    builder.cbranch(condition(*values).llvm_value, body_block, exit_block)

    builder.position_at_end(body_block)
    for variable, initial_value, next_value in zip(variables, initial_values, body(*values), strict=True):
        variable.add_incoming(initial_value.llvm_value, preheader_block)
        variable.add_incoming(next_value.llvm_value, builder.block)
    builder.branch(condition_block)

    builder.position_at_end(exit_block)
    return values
