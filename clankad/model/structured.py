"""Builds the JSON schema that a model must follow, and finds the JSON object in its answer, however it is wrapped."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, create_model

from clankad.errors import ModelError
from clankad.text.words import without_surrogates

Shape = TypeVar("Shape", bound=BaseModel)


def one_of(choices: Iterable[object]) -> Any:
    """Returns the type of a field that holds one of these values."""
    return Literal.__getitem__(tuple(dict.fromkeys(choices)))


def list_of(item: Any, most: int, least: int | None = None) -> Any:
    return Annotated[list[item], Field(min_length=least, max_length=most)]


def make_model(title: str, fields: dict[str, Any]) -> type[BaseModel]:
    """Creates a Pydantic model with these keys and types. A key may be any text."""
    named: dict[str, Any] = {
        f"field{index}": (kind, Field(alias=key)) for index, (key, kind) in enumerate(fields.items())
    }
    return create_model(title, **named)


def strict_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Returns a schema for strict modes and small grammars: no references, every key required, no other allowed."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def strict(node: dict[str, Any]) -> dict[str, Any]:
        node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        result = {key: value for key, value in node.items() if key not in ("title", "description", "default")}
        if "const" in result:
            result["enum"] = [result.pop("const")]
        if "items" in result:
            result["items"] = strict(result["items"])
        if "anyOf" in result:
            result["anyOf"] = list(map(strict, result["anyOf"]))
        if "properties" in result:
            fields = {key: strict(value) for key, value in result["properties"].items()}
            result |= {"properties": fields, "required": list(fields), "additionalProperties": False}
        return result

    return {"title": schema["title"].lower(), **strict(schema)}


def extract_json(text: str, shape: type[Shape]) -> Shape:
    decoder = json.JSONDecoder(strict=False)
    for opening in re.finditer(r"\{", text):
        try:
            return shape.model_validate(without_surrogates(decoder.raw_decode(text, opening.start())[0]))
        except (ValueError, RecursionError):
            continue
    raise ModelError("The model's answer was not the JSON that it was asked for. A larger model does better.")
