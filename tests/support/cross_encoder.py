"""Writes a BERT cross-encoder as ONNX from its published weights, so that tests need no PyTorch."""

import json
import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from onnx import TensorProto, helper, numpy_helper, save
from safetensors.numpy import load_file

NAME = "cross-encoder/ms-marco-MiniLM-L6-v2"


def export(folder):
    source = Path(snapshot_download(NAME, allow_patterns=["*.json", "model.safetensors"]))
    weights, config = load_file(source / "model.safetensors"), json.loads((source / "config.json").read_text())
    nodes, constants = [], []

    def constant(value):
        constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(constants)}"))
        return constants[-1].name

    def node(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def dense(x, name):
        return node("Add", node("MatMul", x, constant(weights[f"{name}.weight"].T)), constant(weights[f"{name}.bias"]))

    def normalized(x, name):
        scale, bias = (constant(weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        return node("LayerNormalization", x, scale, bias, epsilon=config["layer_norm_eps"])

    inputs = {"input_ids": "word", "token_type_ids": "token_type", "position_ids": "position"}
    tables = {name: constant(weights[f"bert.embeddings.{kind}_embeddings.weight"]) for name, kind in inputs.items()}
    x = normalized(node("Sum", *(node("Gather", table, name) for name, table in tables.items())), "bert.embeddings")
    heads = config["num_attention_heads"]
    for layer in (f"bert.encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
        projected = (dense(x, f"{layer}.attention.self.{part}") for part in ("query", "key", "value"))
        attended = node("Attention", *projected, q_num_heads=heads, kv_num_heads=heads)
        x = normalized(node("Add", x, dense(attended, f"{layer}.attention.output.dense")), f"{layer}.attention.output")
        inner = node("Gelu", dense(x, f"{layer}.intermediate.dense"))
        x = normalized(node("Add", x, dense(inner, f"{layer}.output.dense")), f"{layer}.output")
    score = dense(node("Tanh", dense(node("Gather", x, constant(0), axis=1), "bert.pooler.dense")), "classifier")

    given = [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]) for name in inputs]
    graph = helper.make_graph(
        nodes, "bert", given, [helper.make_tensor_value_info(score, TensorProto.FLOAT, [1, 1])], constants
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=11), folder / "model.onnx")
    shutil.copy(source / "tokenizer.json", folder)
    return folder
