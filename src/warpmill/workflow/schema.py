"""The JSON Schema with which an editor can check a config. `make schema` writes it."""

import json
from functools import reduce
from operator import or_
from typing import Literal

from pydantic import JsonValue, create_model

from warpmill.jobs.registry import JOB_SPECS
from warpmill.workflow.analyses import ANALYSIS_KINDS, create_analysis_model
from warpmill.workflow.config import ConfigSections

# Pydantic does not translate a bound that follows a validator.
_BOUND_KEYWORDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def create_config_schema() -> JsonValue:
    models = []
    for kind in ANALYSIS_KINDS:
        bases = (JOB_SPECS[kind].options_model, create_analysis_model(kind))
        fields: dict = {"kind": (Literal[kind], ...)}
        models.append(create_model(kind, __base__=bases, **fields))
    analysis_type = reduce(or_, models)
    config_model = create_model("Config", __base__=ConfigSections, analyses=(dict[str, analysis_type], ...))  # type: ignore[valid-type]
    return _translate_bounds(config_model.model_json_schema())


def _translate_bounds(schema: JsonValue) -> JsonValue:
    if isinstance(schema, list):
        return list(map(_translate_bounds, schema))
    if isinstance(schema, dict):
        return {_BOUND_KEYWORDS.get(key, key): _translate_bounds(value) for key, value in schema.items()}
    return schema


if __name__ == "__main__":
    print(json.dumps(create_config_schema(), indent=1))
