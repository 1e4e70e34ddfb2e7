import io
import zipfile
from typing import Literal

import numpy as np
import pytest

from napari_qpai.core import model_file
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.model_file import read_model_file, write_model_file
from napari_qpai.core.settings import Settings


class Header(Settings):
    format_version: Literal[1] = 1
    author: str = "Gröhl"


class LaterHeader(Settings):
    format_version: Literal[2] = 2


ARRAYS = {"trees.value": np.arange(60, dtype=np.float32).reshape(20, 3), "flags": np.array([True, False])}


@pytest.fixture
def path(tmp_path):
    write_model_file(tmp_path / "model.npz", Header(), ARRAYS)
    return tmp_path / "model.npz"


def test_round_trip(path):
    header, arrays = read_model_file(path, Header)
    assert header == Header()
    np.testing.assert_equal(arrays, ARRAYS)


def test_a_later_format_says_so(path):
    write_model_file(path, LaterHeader(), ARRAYS)
    with pytest.raises(QpaiError, match=r"later release .format_version"):
        read_model_file(path, Header)


def test_python_objects_are_never_loaded(path):
    np.savez(path, header=np.frombuffer(b"{}", np.uint8), trees=np.array([{"a": 1}], object))
    with pytest.raises(QpaiError, match="not a qpai model"):
        read_model_file(path, Header)


def test_size_is_checked_before_unpacking(path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(QpaiError, match="limit"):
        read_model_file(path, Header)


def test_an_array_that_claims_to_be_huge_is_refused(path):
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (2**50,)})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("huge.npy", claim.getvalue())
    with pytest.raises(QpaiError, match="damaged"):
        read_model_file(path, Header)


def test_a_damaged_byte_never_changes_a_value_silently(path):
    sound, refused = path.read_bytes(), 0
    for place in range(len(sound)):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 1 << place % 8]) + sound[place + 1 :])
        try:
            header, arrays = read_model_file(path, Header)
        except QpaiError:
            refused += 1
        else:
            assert header == Header()
            np.testing.assert_equal(arrays, {name: ARRAYS[name] for name in arrays})
    assert refused > len(sound) / 2


@pytest.mark.parametrize("kept", [0, 10, 300, -1])
def test_a_file_that_was_cut_short_is_refused(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(QpaiError, match="damaged"):
        read_model_file(path, Header)
