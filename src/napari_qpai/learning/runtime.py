"""Running an ONNX graph on the CPU, with no training framework."""

import os
from collections.abc import Mapping

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.threads import thread_count

FATAL_ONLY = 4  # errors are raised, so they need not be logged too


class Network:
    """A graph that is ready to run: `Network(graph)(image=array)` gives the list of its outputs.

    `weights` fill a graph that was exported without its own. Several threads may call one network at once: give
    it `threads=1` then. Each array is freed once it has been used, unless `arena` keeps its memory for the next,
    which is quicker on many tiles. A graph is a program, so take it only from this package, never from a user's file.
    """

    def __init__(
        self, graph: bytes, weights: Mapping[str, Array] | None = None, threads: int | None = None, arena: bool = False
    ) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else the official builds report their use to Microsoft
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for the builds that ignore the variable
        onnxruntime.set_default_logger_severity(FATAL_ONLY)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = FATAL_ONLY
        options.intra_op_num_threads = threads or thread_count()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena, options.enable_mem_pattern = arena, False
        if weights:  # the values are kept, since ONNX Runtime may go on reading their memory
            self._values = [onnxruntime.OrtValue.ortvalue_from_numpy(_float32(array)) for array in weights.values()]
            options.add_external_initializers(list(weights), self._values)
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, **inputs: Array) -> list[FloatArray]:
        return self._session.run(None, {name: _float32(array) for name, array in inputs.items()})


def _float32(array: Array) -> FloatArray:
    return np.asarray(array, np.float32, order="C")
