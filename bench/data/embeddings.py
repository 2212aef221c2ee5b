"""Embeddings of sentences from installed docstrings, by all-MiniLM-L6-v2 (Apache 2.0)."""

import ast
import re
import sysconfig
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from bench.data.distributions import Points

MODEL = "Xenova/all-MiniLM-L6-v2"  # The ONNX export, which runs without PyTorch.
SENTENCES = 22_000
BATCH = 64


def docstrings() -> Iterator[str]:
    library = Path(sysconfig.get_path("stdlib"))
    files = [file for file in sorted(library.rglob("*.py")) if "site-packages" not in file.parts]
    for package in ("numpy", "scipy", "matplotlib"):
        files += sorted(Path(import_module(package).__path__[0]).rglob("*.py"))
    for file in files:
        if {"test", "tests"} & set(file.parts):
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                module = ast.parse(file.read_bytes())
        except SyntaxError:
            continue
        for node in ast.walk(module):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                yield ast.get_docstring(node) or ""


def sentences() -> list[str]:
    distinct = {
        " ".join(sentence.split())
        for docstring in docstrings()
        for sentence in re.split(r"(?<=\.)\s+|\n\s*\n", docstring)
    }
    prose = sorted(text for text in distinct if 20 <= len(text) <= 160 and text[0].isalpha())
    return [prose[i] for i in np.random.default_rng(0).permutation(len(prose))[:SENTENCES]]


def sentence_embeddings() -> Points:
    """Unit vectors, from the model with 8-bit weights: it is several times faster."""
    runtime, tokenizers = import_module("onnxruntime"), import_module("tokenizers")
    download = import_module("huggingface_hub").hf_hub_download
    model = runtime.InferenceSession(download(MODEL, "onnx/model_quantized.onnx"))
    tokenizer = tokenizers.Tokenizer.from_file(download(MODEL, "tokenizer.json")).compile()
    texts = sentences()
    vectors = np.empty((len(texts), 384), np.float32)
    by_length = np.argsort([len(text) for text in texts])  # Like lengths need little padding.
    for batch in np.array_split(by_length, len(texts) // BATCH + 1):
        tokens = tokenizer.encode_batch([texts[i] for i in batch], padding=tokenizers.Padding())
        ids = np.array([each.ids for each in tokens])
        mask = np.array([each.attention_mask for each in tokens])
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        vectors[batch] = (model.run(None, feed)[0] * mask[..., None]).sum(axis=1)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
