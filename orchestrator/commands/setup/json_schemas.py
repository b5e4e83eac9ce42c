"""JSON Schemas for editors. They describe the files as people write them, which is looser than the models' types."""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from orchestrator.kinds.base import Job
from orchestrator.schema import values
from orchestrator.schema.settings import Settings

_FILES: dict[str, tuple[str, Any]] = {"targets": ("train's targets.yaml", Settings), "job": ("A train job", Job)}


def schema_text(name: str) -> str:
    title, model = _FILES[name]
    body = TypeAdapter(model).json_schema(schema_generator=_AsWritten)
    # The newest draft that every YAML editor reads.
    return json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **body, "title": title}, indent=2) + "\n"


class _AsWritten(GenerateJsonSchema):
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
            single = [{"allOf": [described["items"]], "type": ["string", "number"]}] * ("string" in item["type"])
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
