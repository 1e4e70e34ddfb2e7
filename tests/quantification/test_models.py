from pathlib import Path

import numpy as np
import pytest

from napari_qpai import QpaiError, QuantifySettings, Volume, load_device, quantify
from napari_qpai.core.model_file import read_model_file, write_model_file
from napari_qpai.quantification.models import MODELS, ModelHeader, model_path
from napari_qpai.quantification.observation import observe

STORED = {method: Path(__file__).with_name(f"{method}_v1.npz") for method in ("default", "paper")}


def run(method, model, device=None):
    trained_for = read_model_file(STORED[method], ModelHeader)[0].device
    z, x = np.indices(trained_for.simulator.grid.shape[::2])
    signal = 200 * np.exp(-z / 6) * (1 + 12 * (np.hypot(z - 8, x - 10) < 3)) + np.random.default_rng(0).normal(
        0, 2, z.shape
    )
    scan = Volume(signal, "zx", trained_for.simulator.grid.spacing_mm[::2])
    return quantify(scan, device or trained_for, QuantifySettings(method=method, model=model))


@pytest.mark.parametrize("method", STORED)
def test_format_version_1_opens_and_runs(method):
    absorption = run(method, STORED[method]).maps["absorption"]
    assert absorption[8, 10] > 5 * absorption[3, 3] > 0


@pytest.mark.parametrize("method", STORED)
def test_a_damaged_array_is_refused(method, tmp_path):
    header, arrays = read_model_file(STORED[method], ModelHeader)
    for name, array in arrays.items():
        spoiled = [None, array.astype(complex), array[None]]
        if array.dtype.kind == "f" and not name.endswith("threshold"):
            spoiled.append(array * np.nan)
        for bad in spoiled:
            write_model_file(
                tmp_path / "m.npz", header, {k: v for k, v in {**arrays, name: bad}.items() if v is not None}
            )
            with pytest.raises(QpaiError, match="missing or damaged"):
                run(method, tmp_path / "m.npz")


def test_a_model_for_another_method_or_device_is_refused():
    with pytest.raises(QpaiError, match="for --method paper"):
        run("default", STORED["paper"])
    with pytest.raises(QpaiError, match="lights differ"):
        run("default", STORED["default"], "msot-ring")


def test_other_tissue_or_another_grid_gets_the_general_model():
    def chosen(shape=(9, 9, 9), size_mm=0.5, **changes):
        scan = Volume(np.random.default_rng(0).random(shape), "zyx", (size_mm,) * 3)
        return model_path(observe(scan, device.but(**changes), QuantifySettings())).name

    device = load_device("wide-field")
    assert chosen(name="mine", calibration={"gain": 7}) == "wide-field.default.npz"
    other = device.tissue.model_copy(update={"vessel_absorption_per_cm": (1, 30)})
    assert chosen(tissue=other) == chosen(size_mm=0.1) == chosen(shape=(9, 1, 9)) == "any.default.npz"


def test_a_users_model_on_another_grid_is_doubted():
    scan = Volume(np.random.default_rng(0).random((20, 24)), "zx", (0.1, 0.1))
    device = read_model_file(STORED["default"], ModelHeader)[0].device
    notes = quantify(scan, device, QuantifySettings(model=STORED["default"])).notes
    assert any("another kind of grid" in note for note in notes)


def test_the_shipped_models_are_small_and_record_their_scores():
    sizes = {path: path.stat().st_size for method in STORED for path in MODELS.glob(f"*.{method}.npz")}
    assert len(sizes) == 5
    assert max(sizes.values()) < 8e6
    assert sum(sizes.values()) < 15e6
    assert all("absorption error" in read_model_file(path, ModelHeader)[0].scores for path in sizes)
