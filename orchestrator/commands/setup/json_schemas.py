"""Writes the published JSON Schemas: `python -m orchestrator.commands.setup.json_schemas`."""

import json
from functools import reduce
from operator import or_
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from orchestrator.kinds import KINDS
from orchestrator.report.model import Report
from orchestrator.resources import SHIPPED
from orchestrator.schema import values
from orchestrator.schema.settings import Settings

# The newest draft that every YAML editor reads.
_DRAFT = "http://json-schema.org/draft-07/schema#"


def schema_text(name: str) -> str:
    if name == "targets":
        title, body = "train's targets.yaml", Settings.model_json_schema(schema_generator=_AsWritten)
    elif name == "job":
        any_job: TypeAdapter[object] = TypeAdapter(reduce(or_, KINDS.values()))
        title, body = "A train job", any_job.json_schema(schema_generator=_AsWritten)
    else:
        title, body = "The report of a gate", Report.model_json_schema(mode="serialization")
    return json.dumps({"$schema": _DRAFT, **body, "title": title}, indent=2) + "\n"


class _AsWritten(GenerateJsonSchema):
    """Describes a YAML file as people write it, which is looser than its model's types."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """train reads `197` as text where it wants text; an editor reads a number."""
        described = super().str_schema(schema)
        return described if "pattern" in described else described | {"type": ["string", "number"]}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        described, function = super().function_before_schema(schema), schema["function"]["function"]
        if function is values.as_list:
            item = self.resolve_ref_schema(described["items"])
            single = [{"allOf": [described["items"]], "type": ["string", "number"]}] if "string" in item["type"] else []
            return {"anyOf": [described, *single, {"type": "null"}]}
        if function is values.lowercase and ("enum" in described or "const" in described):
            words = described.get("enum") or [described["const"]]
            any_case = "|".join("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words)
            return {"anyOf": [described, {"type": "string", "pattern": f"^({any_case})$"}]}
        return described

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Editors insert defaults, so a duration or a size must have its unit."""
        described = super().default_schema(schema)
        if "examples" in described and (amount := described.get("default")) is not None:
            described["default"] = f"{amount:g}s" if described["examples"][0][-1] == "s" else f"{amount / 1e6:g}MB"
        return described


if __name__ == "__main__":
    for kind in ("targets", "job", "report"):
        (SHIPPED / f"schemas/{kind}.json").write_text(schema_text(kind))
