"""Collects the nodes and constants of an ONNX graph, and names the values between them."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

TREE_DOMAIN = "ai.onnx.ml"
_OPERATOR_SETS = {"": 21, TREE_DOMAIN: 5}


class Graph:
    """A graph with one input, a float64 matrix of rows. Each value is known by its name."""

    input = "X"

    def __init__(self, n_columns: int) -> None:
        self._input = _declared(self.input, np.dtype(np.float64), (n_columns,))
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._outputs: list[ValueInfoProto] = []

    def add(self, node: NodeProto) -> str:
        self._nodes.append(node)
        return node.output[0]

    def apply(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Adds one of ONNX's standard operators. An input that is an array becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{operator.lower()}_{len(self._nodes)}"
        return self.add(helper.make_node(operator, names, [result], **attributes))

    def output(self, name: str, value: str, dtype: Any, row_shape: tuple[int, ...] = ()) -> None:
        self.add(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_declared(name, np.dtype(dtype), row_shape))

    def model(self, title: str, description: str, metadata: dict[str, Any]) -> ModelProto:
        """Each entry of the metadata is written as JSON."""
        sets = [helper.make_opsetid(*each) for each in _OPERATOR_SETS.items()]
        model = helper.make_model_gen_version(  # The oldest format that has those operators.
            helper.make_graph([], title, [self._input], self._outputs, self._constants),
            opset_imports=sets,
            doc_string=description,
            producer_name="bagwood",
            producer_version=version("bagwood"),
        )
        model.graph.node.extend(self._nodes)  # Last, since each step above copies its input.
        helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        return model

    def _constant(self, values: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(values, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


def _declared(name: str, dtype: np.dtype[Any], row_shape: tuple[int, ...]) -> ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(dtype)
    return helper.make_tensor_value_info(name, kind, ["rows", *row_shape])
