"""Read `.lg` and gSpan text, with the lines `t # id [class]`, `v id [label]` and `e source target [label]`."""

from pathlib import Path

from warpmill.core.graphs import UNLABELLED, GraphBuilder, Graphs
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import format_excerpt, read_lines

_END_OF_FILE_FIELDS = ["t", "#", "-1"]


def read_file(path: Path, options: ReadOptions) -> Graphs:
    """Read the graphs at `path`. A label is the rest of its line.

    After a line `t vertex_count edge_count`, each vertex label is instead followed by the vertex's degree.
    """
    builder = GraphBuilder(str(path))
    has_degrees = False
    for line_number, line in enumerate(read_lines(path), 1):
        fields = line.split(None, 3)
        line_type = fields[0] if fields else "#"
        if line_type == "e" and len(fields) > 2:
            label = fields[3].rstrip() if len(fields) > 3 else ""
            builder.add_edge(fields[1], fields[2], label, line_number)
        elif line_type == "v" and len(fields) > 1:
            label_fields = fields[2:3] if has_degrees else fields[2:]
            builder.add_vertex(fields[1], " ".join(label_fields).rstrip() or UNLABELLED, line_number)
        elif line_type == "t":
            if fields[:3] != _END_OF_FILE_FIELDS:
                arguments = line.replace("#", " # ", 1).split()[1:]
                has_degrees = len(arguments) == 2 and all(map(str.isdecimal, arguments))
                builder.start_graph(*_parse_graph_arguments(arguments))
        elif line_type[0] not in "#%":
            reason = f"expected 't # id', 'v id label' or 'e u v label', found {format_excerpt(line)}"
            raise builder.create_error(line_number, reason)
    return builder.build_graphs(options.directed is True)


def _parse_graph_arguments(arguments: list[str]) -> tuple[str, str | None]:
    """Return the graph's id and class from the `arguments` that follow `t`."""
    match arguments:
        case [] | ["#"]:
            return "", None
        case ["#", graph_id, class_label]:
            return graph_id.rstrip(","), class_label
        case ["#", graph_id, *_]:
            return graph_id.rstrip(","), None
        case _:
            return arguments[0], None
