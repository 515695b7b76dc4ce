"""Files as other programs export them, with words of our own."""

import io
import json
import zipfile
from datetime import datetime

from PIL import Image


def epoch(moment):
    return moment and datetime.fromisoformat(moment).timestamp()


def node(key, parent, role, text, at=None, **more):
    content = {"content_type": "text", "parts": [text]}
    message = {"id": key, "author": {"role": role}, "create_time": epoch(at), "content": content} | more
    return {key: {"id": key, "parent": parent, "message": message}}


def chatgpt(key, *texts, at="2025-02-10T12:00:00Z", **more):
    """The user and the assistant in turn."""
    mapping = {"root": {"id": "root", "parent": None, "message": None}}
    for number, text in enumerate(texts):
        mapping |= node(f"{key}-{number}", list(mapping)[-1], ("user", "assistant")[number % 2], text, at)
    return {"title": f"On {key}", "id": key, "mapping": mapping, "current_node": list(mapping)[-1]} | more


def as_json(value, **options):
    return json.dumps(value, **options).encode()


def as_lines(*records):
    return b"".join(as_json(record) + b"\n" for record in records)


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def exported(world, companion="Nova", **query):
    return list(world.client.items(f"/companions/{companion}/archive/export", **query))


def entries(world, *fields, **query):
    found = [tuple(record[name] for name in fields) for record in exported(world, **query)[1:-1]]
    return [each if len(fields) > 1 else each[0] for each in found]


def picture(colour="green", size=(64, 48), kind="PNG", **saving):
    Image.new("RGB", size, colour).save(file := io.BytesIO(), kind, **saving)
    return file.getvalue()
