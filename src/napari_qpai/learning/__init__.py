"""Neural networks: PyTorch trains and exports them, and ONNX Runtime runs them."""

from importlib.util import find_spec

from napari_qpai.core.errors import QpaiError


def require_torch() -> None:
    """Call this before long work that ends in training, and before importing a module that imports torch."""
    if find_spec("torch") is None:
        raise QpaiError("Training a network needs PyTorch: pip install 'napari-qpai[train]'.")
