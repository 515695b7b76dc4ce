"""Finds the JSON object in a model's answer, however it is wrapped."""

import json
import re
from typing import Any, TypeVar

from pydantic import BaseModel

from clankad.errors import ModelError
from clankad.text.words import without_halves

Shape = TypeVar("Shape", bound=BaseModel)


def record(title: str | None = None, /, **properties: Any) -> dict[str, Any]:
    """An object's schema as strict modes want it: everything required, nothing else allowed."""
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    return {"title": title, **schema} if title else schema


def extract(text: str, shape: type[Shape]) -> Shape:
    decoder = json.JSONDecoder(strict=False)
    for opening in re.finditer(r"\{", text):
        try:
            return shape.model_validate(without_halves(decoder.raw_decode(text, opening.start())[0]))
        except (ValueError, RecursionError):
            continue
    raise ModelError("The model's answer was not the JSON that it was asked for. A larger model does better.")
