"""Serves a GGUF file with llama.cpp, in a child process that only the daemon can reach."""

import threading
from typing import Any

import psutil
import xllamacpp

from clankad.errors import ModelUnavailable
from clankad.model.builtin import child

# A prompt can be abandoned between two batches. On two cores, one of these takes about a second.
BATCH_ON_CPU, BATCH_ON_GPU = 16, 512


def has_gpu() -> bool:
    kinds = xllamacpp.ggml_backend_dev_type
    return any(
        device["type"] not in (kinds.GGML_BACKEND_DEVICE_TYPE_CPU, kinds.GGML_BACKEND_DEVICE_TYPE_ACCEL)
        for device in xllamacpp.get_device_info()
    )


def parameters(path: str, access: child.Access, window: int, slots: int = 1) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.model_alias = {"builtin"}
    params.hostnames, params.port, params.api_keys = [access["socket"] or "127.0.0.1"], 0, [access["key"]]
    params.ui = params.endpoint_slots = params.warmup = False
    params.n_ctx, params.n_parallel = window * slots, slots
    params.n_batch = params.n_ubatch = BATCH_ON_GPU if has_gpu() else BATCH_ON_CPU
    params.cache_ram_mib = 0  # Or it keeps earlier prompts, up to 8 GB of them.
    if not has_gpu():
        # In such small batches a processor reads a long prompt faster without it.
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        params.fit_params = False  # It would load the model once more, to divide it among GPUs.
        # The weights are rearranged for the processor, so a mapped file would be held twice.
        params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    if hasattr(psutil.Process, "cpu_affinity"):  # More threads than cores would wait on each other.
        cores = min(len(psutil.Process().cpu_affinity()), psutil.cpu_count(logical=False) or 4)
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    params.default_template_kwargs = {"enable_thinking": "false"}
    return params


def serve(
    path: str, access: child.Access, window: int, slots: int, template: str, saved_personas: str
) -> None:
    params = parameters(path, access, window, slots)
    params.chat_template = template
    params.slot_save_path = f"{saved_personas}/"
    try:
        server = xllamacpp.Server(params)
    except RuntimeError:
        raise ModelUnavailable(
            f"llama.cpp can't load {path}. If the file is damaged, delete it and try again. "
            "Or choose another model with `clanka model use`."
        ) from None
    child.report(url=server.listening_address)
    threading.Event().wait()


if __name__ == "__main__":
    child.run(serve)
