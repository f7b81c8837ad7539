"""Restore the names and paths that YAML parses as other types, such as `010` as 8 and `2024_01` as 202401.

Snakemake parses the config files, so the text is recovered from their syntax trees.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import get_args

import yaml
from yaml.constructor import SafeConstructor

from warpmill.core.errors import WarpmillError
from warpmill.datasets.options import DatasetOptions
from warpmill.jobs.registry import JOB_SPECS

_NON_TEXT_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "timestamp"))


def restore_config_text(values: Mapping[str, object], config_files: Iterable[Path]) -> Mapping[str, object]:
    """Return `values` with each key, and each value of a text option, as it is written in `config_files`.

    Also reject duplicate keys, of which Snakemake would silently use the last.
    """
    text_keys = {"output", "stores"}
    text_keys.update(name for name, field in DatasetOptions.model_fields.items() if _is_text_type(field.annotation))
    text_keys.update(input_spec.role for spec in JOB_SPECS.values() for input_spec in spec.inputs)
    for path in reversed(list(config_files)):
        try:
            root = yaml.compose(Path(path).read_bytes())
        except yaml.YAMLError:  # Snakemake has parsed the file, so it is JSON with tabs.
            continue
        if isinstance(root, yaml.MappingNode):
            _check_unique_keys(root, path)
            values = _restore_mapping(values, root, text_keys)
    return values


def _is_text_type(annotation: object) -> bool:
    """Return whether `annotation` is `str`, or a union or list that contains it."""
    return annotation is str or any(map(_is_text_type, get_args(annotation)))


def _parse_scalar(node: yaml.Node) -> object:
    """Return the number, boolean or date that YAML parses from `node`, or else its text."""
    return SafeConstructor().construct_object(node) if node.tag in _NON_TEXT_TAGS else str(node.value)


def _check_unique_keys(node: yaml.MappingNode, path: Path) -> None:
    """Reject two keys of a mapping under `node` that have the same text, or that YAML parses as equal values."""
    first_keys: dict[object, yaml.Node] = {}
    for key, value in node.value:
        for identity in (str(key.value), _parse_scalar(key)):
            first_key = first_keys.setdefault(identity, key)
            if first_key is not key:
                hint = (
                    "" if first_key.value == key.value else f"; YAML equates it with {first_key.value}, so quote both"
                )
                raise WarpmillError(
                    f"{path}: line {key.start_mark.line + 1}: duplicate key {key.value!r} "
                    f"(first on line {first_key.start_mark.line + 1}){hint}"
                )
        if isinstance(value, yaml.MappingNode):
            _check_unique_keys(value, path)


def _restore_mapping(values: Mapping, node: yaml.MappingNode, text_keys: set[str]) -> dict:
    """Return `values`, the parsed form of `node`, with the text of its keys and of the values of `text_keys`."""
    SafeConstructor().flatten_mapping(node)
    nodes_by_key = {_parse_scalar(key_node): (key_node, value_node) for key_node, value_node in node.value}
    restored_values = {}
    for key, value in values.items():
        key_node, value_node = nodes_by_key.get(key, (None, None))
        if isinstance(value, Mapping) and isinstance(value_node, yaml.MappingNode):
            value = _restore_mapping(value, value_node, text_keys)
        elif value_node and key in text_keys:
            value = _restore_text(value, value_node)
        restored_values[key_node.value if key_node else key] = value
    return restored_values


def _restore_text(value: object, node: yaml.Node) -> object:
    """Return the text of `node`, a scalar or a list, unless another source overrode its parsed form with `value`."""
    if isinstance(value, list) and isinstance(node, yaml.SequenceNode) and len(value) == len(node.value):
        return list(map(_restore_text, value, node.value))
    return node.value if node.tag in _NON_TEXT_TAGS and _parse_scalar(node) == value else value
