"""Generate command-line flags from an options model, and collect their values."""

import argparse
from collections.abc import Iterable
from typing import Literal, get_args, get_origin

from warpmill.core.options import Options

type FlagContainer = argparse.ArgumentParser | argparse._ArgumentGroup

_SEGMENT_KEYWORDS = {"true": True, "false": False}
# _UNSET_VALUE resets an inherited option: any prefixed one except `order_by`, for which it is a regular value, and
# those in _RESETTABLE_OPTIONS, which a consensus inherits.
_UNSET_VALUE = "none"
_RESETTABLE_OPTIONS = ("segment", "trim_leader", "sample")


def format_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def add_flags(container: FlagContainer, model: type[Options], names: Iterable[str], prefix: str = "") -> None:
    """Add a flag to `container` for each field of `model` in `names`.

    `model` converts and validates the values, so an omitted flag is absent from the namespace.
    """
    for name in names:
        field = model.model_fields[name]
        description = (field.description or "").replace("%", "%%")
        settings: dict = {"default": argparse.SUPPRESS, "help": description, "dest": f"{prefix}{name}"}
        if field.annotation in (bool, bool | None) or name == "both_strands":
            settings["action"] = argparse.BooleanOptionalAction
        elif field.is_required():
            settings["required"] = True
        elif field.default is not None:
            settings["help"] = f"{description} (default: {field.default})"
        if get_origin(field.annotation) is Literal:
            settings["metavar"] = "|".join(get_args(field.annotation))
        elif name == "segment":
            settings |= {"nargs": "?", "const": True, "metavar": "N", "type": _parse_segment}
        elif field.annotation == Literal["auto"] | bool and "action" not in settings:
            settings["metavar"] = "auto|true|false"
        elif "action" not in settings:
            settings["metavar"] = name.upper()
        if prefix:
            settings["help"] = f"as {format_flag(name)}"
        container.add_argument(format_flag(f"{prefix}{name}"), **settings)


def collect_values(
    arguments: argparse.Namespace, model: type[Options], names: Iterable[str], prefix: str = ""
) -> dict[str, object]:
    """Return the values in `arguments` of the fields in `names` whose flags were specified."""
    values = {name: getattr(arguments, prefix + name) for name in names if hasattr(arguments, prefix + name)}
    for name, value in values.items():
        is_resettable = name != "order_by" if prefix else name in _RESETTABLE_OPTIONS
        if is_resettable and value == _UNSET_VALUE:
            values[name] = model.model_fields[name].default
    return values


def _parse_segment(text: str) -> object:
    return _SEGMENT_KEYWORDS.get(text.lower(), text)
