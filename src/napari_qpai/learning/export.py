"""Turning a PyTorch module into an ONNX graph."""

from collections.abc import Mapping

import onnx
import torch
from onnxscript import ir, optimizer

from napari_qpai.core.arrays import Array

OPSET, IR_VERSION = 18, 10  # which the oldest supported ONNX Runtime reads


def export(
    module: torch.nn.Module,
    inputs: Mapping[str, Array],
    dynamic_axes: Mapping[str, tuple[int, ...]],
    weights: bool = True,
) -> bytes:
    """The graph of the module in evaluation mode, for `runtime.Network`.

    `inputs` are examples, named and ordered as the arguments of `forward`. The `dynamic_axes` of each may have other
    sizes later. In the example they must be above 1 at every level of the network, or the tracing fixes them.
    Without `weights`, the graph holds only the parameters' names and shapes.
    """
    examples = tuple(torch.tensor(array, dtype=torch.float32) for array in inputs.values())
    shapes = tuple(dict.fromkeys(dynamic_axes.get(name, ()), torch.export.Dim.DYNAMIC) for name in inputs)
    was_training = module.training
    try:
        model = torch.onnx.export(
            module.eval(),
            examples,
            input_names=list(inputs),
            dynamic_shapes=shapes,
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        ).model
    finally:
        module.train(was_training)
    left_out = [] if weights else [model.graph.initializers.pop(name) for name, _ in module.named_parameters()]
    for value in left_out:  # as inputs, the optimiser cannot fold them into constants
        value.const_value = None
        model.graph.inputs.append(value)
    optimizer.optimize(model)
    proto = ir.to_proto(model)
    del proto.graph.input[len(inputs) :]
    for value in left_out:
        tensor = proto.graph.initializer.add(
            name=value.name, dims=value.shape.numpy(), data_type=onnx.TensorProto.FLOAT
        )
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
    proto.ir_version = IR_VERSION
    _strip(proto)
    return proto.SerializeToString()


def _strip(message: onnx.ModelProto) -> None:
    """Remove, at every depth, the exporter's notes: they hold stack traces, with the paths of the source files."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string", "value_info"):
            message.ClearField(field.name)
        elif field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                _strip(child)
