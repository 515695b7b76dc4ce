"""The other side of peer.py, run in mem0's environment: a line of turns comes in, then a question a line."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

EMBEDDER = "Xenova/all-MiniLM-L6-v2"


def main(folder: str) -> None:
    os.environ.update(
        MEM0_TELEMETRY="False", MEM0_DIR=folder, ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1"
    )
    import mem0
    from fastembed import SparseTextEmbedding, TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from spacy.lang.en import STOP_WORDS

    TextEmbedding.add_custom_model(
        EMBEDDER, PoolingType.MEAN, True, ModelSource(hf=EMBEDDER), 384, "onnx/model_quantized.onnx"
    )
    memory = mem0.Memory.from_config(
        {
            "embedder": {"provider": "fastembed", "config": {"model": EMBEDDER, "embedding_dims": 384}},
            "vector_store": {
                "provider": "qdrant",
                "config": {"path": f"{folder}/qdrant", "embedding_model_dims": 384},
            },
            "llm": {"provider": "openai", "config": {"api_key": "never used"}},
        }
    )
    memory.embedding_model.dense_model.model.tokenizer.no_padding()  # As in Clanka: it only costs time.
    # Its keyword model is a list of stop words, and it goes without keywords if that doesn't download.
    Path(folder, "english.txt").write_text("\n".join(STOP_WORDS))
    memory.vector_store._bm25_encoder = SparseTextEmbedding("Qdrant/bm25", specific_model_path=folder)
    for turn in json.loads(input()):
        memory.add(
            f"{turn['speaker']}: {turn['text']}", user_id="user", metadata={"source": turn["id"]}, infer=False
        )
    print(json.dumps(f"mem0 {mem0.__version__}"), flush=True)
    for line in sys.stdin:
        start = time.perf_counter()
        found = memory.search(json.loads(line), top_k=10, filters={"user_id": "user"})["results"]
        print(
            json.dumps([time.perf_counter() - start, [hit["metadata"]["source"] for hit in found]]),
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
