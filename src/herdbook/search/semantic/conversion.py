"""Make an int8 ONNX file of a BERT model that is published as safetensors.

The usual exporters trace the model in PyTorch, which is a gigabyte to install. BERT is few enough
steps to write down. The graph takes one text at a time, so it needs no mask.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import SafetensorError
from safetensors.numpy import load_file

from herdbook.model.errors import InvalidError
from herdbook.system import staging

_RUNTIME = "com.microsoft"
_RUNTIME_OPS = ("DynamicQuantizeMatMul", "MultiHeadAttention", "Gelu")
_INPUTS = ("input_ids", "token_type_ids")
# Seven bits: on processors without VNNI, sums of products of eight overflow.
_WEIGHT_STEPS = 63


class _Graph:
    def __init__(self, weights: dict[str, NDArray[Any]], config: dict[str, Any]) -> None:
        self._weights = {name.removeprefix("bert."): each for name, each in weights.items()}
        self._config = config
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def _weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._weights[name], np.float32)

    def _op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                self._constants.append(numpy_helper.from_array(each, f"c{len(self._constants)}"))
            names.append(each if isinstance(each, str) else self._constants[-1].name)
        output, domain = f"n{len(self._nodes)}", _RUNTIME if kind in _RUNTIME_OPS else ""
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def _dense(self, name: str, x: str) -> str:
        steps, scale = _quantized(self._weight(f"{name}.weight"), _WEIGHT_STEPS)
        bias = self._weight(f"{name}.bias")
        return self._op("DynamicQuantizeMatMul", x, steps.T, scale.ravel(), "", bias)

    def _sum(self, name: str, x: str, y: str) -> str:
        scale, bias = (self._weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        return self._op("LayerNormalization", self._op("Add", x, y), scale, bias, epsilon=epsilon)

    def _embedded(self) -> str:
        words, kinds, places = (
            self._weight(f"embeddings.{name}_embeddings.weight")
            for name in ("word", "token_type", "position")
        )
        steps, scale = (self._op("Gather", part, "input_ids") for part in _quantized(words, 127))
        x = self._op("Mul", self._op("Cast", steps, to=TensorProto.FLOAT), scale)
        x = self._op("Add", x, self._op("Gather", kinds, "token_type_ids"))
        length = self._op("Shape", "input_ids", start=1)
        return self._sum("embeddings", x, self._op("Slice", places, np.zeros(1, np.int64), length))

    def _layer(self, name: str, x: str) -> str:
        parts = (self._dense(f"{name}.attention.self.{p}", x) for p in ("query", "key", "value"))
        seen = self._op("MultiHeadAttention", *parts, num_heads=self._config["num_attention_heads"])
        after = f"{name}.attention.output"
        x = self._sum(after, x, self._dense(f"{after}.dense", seen))
        wide = self._op("Gelu", self._dense(f"{name}.intermediate.dense", x))
        return self._sum(f"{name}.output", x, self._dense(f"{name}.output.dense", wide))

    def model(self) -> onnx.ModelProto:
        """It gives each token's vector, or a cross-encoder's score."""
        x = self._embedded()
        for layer in range(self._config["num_hidden_layers"]):
            x = self._layer(f"encoder.layer.{layer}", x)
        if "classifier.weight" in self._weights:
            first = self._op("Gather", x, np.array(0, np.int64), axis=1)
            x = self._dense("classifier", self._op("Tanh", self._dense("pooler.dense", first)))
        inputs = [helper.make_tensor_value_info(n, TensorProto.INT64, [1, "n"]) for n in _INPUTS]
        output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "bert", inputs, [output], self._constants)
        sets = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=sets, ir_version=8)


def _quantized(
    rows: NDArray[np.float32], steps: int
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scale = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / steps
    return np.rint(rows / scale).astype(np.int8), scale.astype(np.float32)


def convert(model: str, fetch: Callable[[str], Path], target: Path) -> None:
    """`fetch` gives the model's files by name. `target` appears whole or not at all."""
    try:
        values = json.loads(fetch("config.json").read_bytes())
        kind = values["model_type"], values["hidden_act"], values.get("position_embedding_type")
        if kind not in (("bert", "gelu", "absolute"), ("bert", "gelu", None)):
            raise ValueError("it is not a plain BERT model")
        data = _Graph(load_file(fetch("model.safetensors")), values).model().SerializeToString()
    except (ValueError, LookupError, TypeError, SafetensorError) as error:
        raise InvalidError(
            f"{model} has no ONNX weights, and cannot be converted ({error}). Choose another "
            "model, or export this one to a folder as model.onnx."
        ) from error
    staging.replace(target, data, target.parent)
