"""Reads and writes the small, versioned JSON files that are stored beside the keys."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from clanka_common.atomic_files import write_private
from clankad.errors import BadFile


class JsonRecord(BaseModel):
    version: Literal[1] = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError:
            raise BadFile(
                f"{path} is damaged, or from a newer Clanka. Upgrade, or move it away and make its entries anew."
            ) from None

    def write(self, path: Path) -> None:
        write_private(path, self.model_dump_json())
