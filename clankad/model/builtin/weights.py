"""Finds, downloads or converts a model's weights, in a child process that then exits to give its memory back."""

import hashlib
import json
import os
import shutil
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from filelock import FileLock
from huggingface_hub import cached_assets_path

from clanka_common.atomic_files import write_private
from clankad.errors import ModelUnavailable
from clankad.model import hub
from clankad.model.builtin import child
from clankad.model.builtin.model_name import QUANTIZE_LABELS, HubName, files_with_label, gguf_models

SETTINGS_FILES = ["*config.json", "tokenizer.json", "chat_template.jinja", "model.safetensors.index.json"]
WEIGHTS_FILES = "model*.safetensors"


def _report(state: str, done: int, total: int) -> None:
    child.report(state=state, done=done, total=total)


def _has_safetensors(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    weights = ["model.safetensors"]
    if index.exists():
        weights = list(json.loads(index.read_bytes())["weight_map"].values())
    return all((folder / name).exists() for name in {"config.json", "tokenizer.json", *weights})


def _choose(location: str, models: list[list[str]], label: str | None, quantize: str) -> list[str]:
    if chosen := files_with_label(models, [label] if label else QUANTIZE_LABELS[quantize]):
        return chosen
    if len(models) == 1 and not label:
        return models[0]
    names = ", ".join(files[0] for files in models[:30])
    raise ModelUnavailable(
        f"{location} has no {label or quantize} file. Name one of these as {location}/FILE: {names}."
    )


def _from_safetensors(source: Path, folder: Path, quantize: str) -> Path:
    """Converts safetensors to a GGUF file or, if this kind of model can't be converted, to a folder for mistralrs."""
    from clankad.model.builtin import convert, download, mistral_server

    if not convert.can_convert(source):
        return mistral_server.prepare(source, folder / "mistralrs", quantize)
    size = sum(file.stat().st_size for file in source.glob(WEIGHTS_FILES))
    target = folder / "model.gguf"
    target.unlink(missing_ok=True)  # Left by a conversion that was cut off.
    download.require_space(folder, convert.converted_size(size, quantize))
    try:
        convert.convert(source, target, quantize, partial(_report, "quantizing"))
    except OSError:  # If the disk filled meanwhile, numpy's error doesn't say so.
        target.unlink(missing_ok=True)
        download.require_space(folder, convert.converted_size(size, quantize))
        raise
    return target


def _download(name: HubName, folder: Path, quantize: str) -> Path:
    from clankad.model.builtin import convert, download, mistral_server

    files = download.list_files(name.repository)
    has_settings = {"config.json", "tokenizer.json"} <= files.keys()
    has_safetensors = has_settings and any(fnmatch(each, WEIGHTS_FILES) for each in files)
    published = files if gguf_models(files) else download.list_files(name.gguf_repository)
    models = gguf_models(published)
    if models and (name.label or not has_safetensors or files_with_label(models, QUANTIZE_LABELS[quantize])):
        location = published[models[0][0]].repository
        chosen = [published[each] for each in _choose(location, models, name.label, quantize)]
        download.fetch(chosen, folder, partial(_report, "downloading"))
        return download.local_path(chosen[0], folder)
    if name.label or not has_safetensors:
        raise ModelUnavailable(
            f"Can't download {name.repository}: the hub shows no such model. Check the name. If the model is "
            "private or gated, sign in with `hf auth login`."
        )
    source = folder / "safetensors"
    source.mkdir(exist_ok=True)
    top_level = [file for file in files.values() if "/" not in file.name]
    settings = [file for file in top_level if any(fnmatch(file.name, each) for each in SETTINGS_FILES)]
    weights = [file for file in top_level if fnmatch(file.name, WEIGHTS_FILES)]
    download.fetch(settings, source, lambda *_: None)
    if not convert.can_convert(source):
        mistral_server.require_installed()  # Before the long download.
    converted = convert.converted_size(sum(file.size for file in weights), quantize)
    download.fetch(weights, source, partial(_report, "downloading"), converted)
    return _from_safetensors(source, folder, quantize)


def _local_gguf(path: Path, quantize: str) -> Path | None:
    """Returns the GGUF file at or in `path`, or None if it is a folder of safetensors."""
    if path.is_absolute() and path.is_file():
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                return path
        raise ModelUnavailable(f"{path} is not a GGUF file. Choose another with `clanka model use`.")
    if path.is_absolute() and _has_safetensors(path):
        return None
    if path.is_absolute() and (models := gguf_models(each.name for each in path.glob("*"))):
        return path / _choose(str(path), models, None, quantize)[0]
    raise ModelUnavailable(
        f"{path} is not the full path of a folder with config.json, tokenizer.json and safetensors, or of a GGUF file."
    )


def _downloaded_before(model: str, folder: Path) -> Path | None:
    """Finds usable safetensors, left by an interrupted conversion or in Hugging Face's own cache."""
    from clankad.model.builtin import convert, mistral_server

    own, patterns = folder / "safetensors", [*SETTINGS_FILES, WEIGHTS_FILES]
    found = own if _has_safetensors(own) else hub.find(model, patterns, _has_safetensors)
    return found if found and (convert.can_convert(found) or mistral_server.is_installed()) else None


def _cache_folder(model: str, quantize: str, source: Path | None) -> Path:
    """Returns the folder for the model's weights. Safetensors that the user replaces get a new folder."""
    files = sorted(source.glob(WEIGHTS_FILES)) if source else []
    stamps = [(file.name, file.stat().st_mtime_ns) for file in files]
    digest = hashlib.sha256(repr((model, quantize, stamps)).encode()).hexdigest()[:12]
    return cached_assets_path("clanka", "models") / f"{Path(model.partition(':')[0]).name}-{digest}"


def find_or_make(model: str, quantize: str) -> Path:
    source = Path(model).expanduser() if hub.is_folder(model) else None
    if source and (file := _local_gguf(source, quantize)):
        return file
    folder = _cache_folder(model, quantize, source)
    folder.mkdir(exist_ok=True)
    ready_file = folder / "ready"  # Written last, with the path of the weights.
    with FileLock(folder / "lock"):  # Several homes may share the cache.
        if ready_file.exists() and (folder / ready_file.read_text("utf-8")).exists():
            weights = folder / ready_file.read_text("utf-8")
        else:
            source = source or _downloaded_before(model, folder)
            if source:
                weights = _from_safetensors(source, folder, quantize)
            else:
                weights = _download(HubName.parse(model), folder, quantize)
            write_private(ready_file, os.path.relpath(weights, folder))
        if weights.name != "safetensors":  # Unless mistralrs runs them as they are.
            shutil.rmtree(folder / "safetensors", ignore_errors=True)
    return weights


if __name__ == "__main__":
    child.run(lambda model, quantize: child.report(weights=str(find_or_make(model, quantize))))
