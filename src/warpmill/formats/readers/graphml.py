"""Read GraphML. Labels come from the attribute `label`, or from the one that `label_attribute` names."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from xopen import xopen

from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.core.graphs import UNLABELLED, GraphBuilder, Graphs
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import LABEL_NAMES, is_fractional_attribute

log = logging.getLogger(__name__)

# The <key> elements that declare one attribute, by id. NetworkX declares one key for each type of value.
type _Keys = dict[str, "_Element"]


@dataclass(slots=True)
class _Element:
    """An XML element with its line number, which ElementTree does not keep."""

    tag: str
    attributes: dict[str, str]
    line_number: int
    text: str = ""
    children: list["_Element"] = field(default_factory=list)

    def find_children(self, tag: str) -> list["_Element"]:
        return [child for child in self.children if child.tag == tag]

    def get_value(self, keys: _Keys) -> str:
        """Return this element's value of the attribute that `keys` declare, or else its default, or else ""."""
        if not keys:
            return ""
        elements = [child for child in self.find_children("data") if child.attributes.get("key") in keys]
        if not elements:
            elements = [default for key in keys.values() for default in key.find_children("default")]
        return elements[0].text.strip() if elements else ""


def read_file(path: Path, options: ReadOptions) -> Graphs:
    """Read the graphs at `path`, with their vertex, edge and class labels."""
    root = _parse_xml(path)
    label_name = options.label_attribute or "label"
    vertex_attributes = _collect_attributes(root, "node")
    is_ambiguous = (
        len(vertex_attributes) > 1 and label_name not in vertex_attributes and _list_label_candidates(root, "node")
    )
    if is_ambiguous or (options.label_attribute and label_name not in vertex_attributes):
        raise WarpmillError(
            f"{path}: no vertex attribute is {label_name!r}; set label_attribute to one of {list(vertex_attributes)}"
        )
    vertex_keys = _select_label_keys(root, "node", [label_name], path)
    edge_keys = _select_label_keys(root, "edge", [label_name, "label"], path)
    class_keys = _select_label_keys(root, "graph", sorted(LABEL_NAMES), path)
    has_directed_edges = any(
        _is_directed(edge, graph) for graph in root.find_children("graph") for edge in graph.find_children("edge")
    )
    directed = has_directed_edges if options.directed == "auto" else options.directed
    builder = GraphBuilder(str(path))
    for graph in root.find_children("graph"):
        builder.start_graph(graph.attributes.get("id", ""), graph.get_value(class_keys) or None)
        for element in graph.children:
            is_bidirectional = directed and has_directed_edges and not _is_directed(element, graph)
            _add_element(builder, element, vertex_keys, edge_keys, is_bidirectional)
    graphs = builder.build_graphs(directed)
    has_distinct_labels = len(graphs.vertex_labels.names) == len(graphs.vertex_ids) > 1
    if has_distinct_labels and len(vertex_attributes) > 1 and not options.label_attribute:
        message = "%s: every vertex has a different label; to use another of %s, set label_attribute"
        log.warning(message, path, list(vertex_attributes))
    return graphs


def _is_directed(edge: _Element, graph: _Element) -> bool:
    """Return whether `edge` is declared as directed, by its own attribute or else by the default of `graph`."""
    return edge.attributes.get("directed", graph.attributes.get("edgedefault")) in ("true", "1", "directed")


def _add_element(
    builder: GraphBuilder, element: _Element, vertex_keys: _Keys, edge_keys: _Keys, is_bidirectional: bool
) -> None:
    """Add `element` to `builder` if it is a node or an edge, and also the reverse edge if `is_bidirectional`."""
    line_number = element.line_number
    if element.tag == "hyperedge" or (element.children and element.find_children("graph")):
        raise builder.create_error(line_number, "hyperedges and nested graphs are not supported")
    attributes = element.attributes
    try:
        if element.tag == "node":
            builder.add_vertex(attributes["id"], element.get_value(vertex_keys) or UNLABELLED, line_number)
        elif element.tag == "edge":
            label = element.get_value(edge_keys)
            builder.add_edge(attributes["source"], attributes["target"], label, line_number)
            if is_bidirectional:
                builder.add_edge(attributes["target"], attributes["source"], label, line_number)
    except KeyError as error:
        raise builder.create_error(line_number, f"the {element.tag} has no {error}") from None


def _collect_attributes(root: _Element, tag: str) -> dict[str, _Keys]:
    """Return the keys that `root` declares for elements of `tag`, by attribute name."""
    keys_by_name: dict[str, _Keys] = {}
    for key in root.find_children("key"):
        if key.attributes.get("for", "all") in (tag, "all"):
            key_id = key.attributes.get("id", "")
            name = key.attributes.get("attr.name", key_id)
            keys_by_name.setdefault(name, {})[key_id] = key
    return keys_by_name


def _select_label_keys(root: _Element, tag: str, preferred_names: Sequence[str], path: Path) -> _Keys:
    """Return the keys of the first declared attribute in `preferred_names`.

    For nodes and edges, fall back to the only attribute that can be a label.
    """
    keys_by_name = _collect_attributes(root, tag)
    for name in preferred_names:
        if name in keys_by_name:
            return keys_by_name[name]
    candidate_names = _list_label_candidates(root, tag)
    if not candidate_names:
        if tag == "node" and keys_by_name:
            log.warning("%s: the vertices are unlabelled, because %s contain fractions", path, list(keys_by_name))
        return {}
    if len(candidate_names) > 1:
        message = "%s: the edges are unlabelled: none of their attributes %s is named label"
        log.warning(message, path, candidate_names)
        return {}
    log.info("%s: the %s labels are the attribute %r", path, tag, candidate_names[0])
    return keys_by_name[candidate_names[0]]


def _list_label_candidates(root: _Element, tag: str) -> list[str]:
    """Return the attributes of the nodes or edges of `root`, by `tag`, without fractional ones and edge weights."""
    elements = [element for graph in root.find_children("graph") for element in graph.find_children(tag)]
    return [
        name
        for name, keys in _collect_attributes(root, tag).items()
        if elements
        and (tag == "node" or not _is_weight(name, keys))
        and not is_fractional_attribute({element.get_value(keys) for element in elements})
    ]


def _is_weight(name: str, keys: _Keys) -> bool:
    return name == "weight" or any(key.attributes.get("attr.type") in ("float", "double") for key in keys.values())


def _parse_xml(path: Path) -> _Element:
    """Return the root element of the XML file at `path`, without namespace prefixes."""
    parser = expat.ParserCreate()
    parser.buffer_text = True
    document = _Element("", {}, 0)
    open_elements = [document]

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        element = _Element(tag.rpartition(":")[2], attributes, parser.CurrentLineNumber)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def end_element(tag: str) -> None:
        open_elements.pop()

    def append_text(text: str) -> None:
        if open_elements[-1].tag in ("data", "default"):
            open_elements[-1].text += text

    parser.StartElementHandler = start_element
    parser.EndElementHandler = end_element
    parser.CharacterDataHandler = append_text
    with wrap_read_errors(path, "it as GraphML"), xopen(path, "rb", threads=0) as file:
        parser.ParseFile(file)
    return document.children[0]
