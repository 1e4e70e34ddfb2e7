from pathlib import Path

import numpy as np
import pytest

from napari_qpai import QpaiError, QuantifySettings, Volume, load_device, quantify
from napari_qpai.core.model_file import read_model_file, write_model_file
from napari_qpai.core.progress import silent
from napari_qpai.quantification.model_choice import choose_model
from napari_qpai.quantification.models import MODELS, ModelHeader
from napari_qpai.quantification.observation import observe
from napari_qpai.quantification.pressure import migration

HERE = Path(__file__).parent
STORED = {"default": HERE / "default_v2.npz", "paper": HERE / "paper_v1.npz"}


def stored_outputs():
    with np.load(HERE / "outputs.npz") as stored:
        return dict(stored)


def run(method, model, device=None):
    """A scan that was simulated for the stored models' device."""
    scan = Volume(stored_outputs()["scan"], "zx", (0.5, 0.5))
    device = device or read_model_file(STORED[method], ModelHeader)[0].device
    return quantify(scan, device, QuantifySettings(method=method, model=model))


@pytest.mark.parametrize("method", STORED)
def test_a_stored_model_gives_the_stored_outputs(method):
    """Within what other photons would change."""
    estimate, stored = run(method, STORED[method]), stored_outputs()
    assert estimate.model == STORED[method].stem
    for name in ("absorption", "absorption_high", "confidence_epistemic"):
        assert np.isclose(estimate.maps[name], stored[f"{method}.{name}"], rtol=0.05).mean() > 0.7


def test_a_default_model_of_format_1_is_trained_anew_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    old = HERE / "default_v1.npz"
    estimate, true = run("default", old), stored_outputs()["true"]
    assert np.median(abs(estimate.maps["absorption"] / true - 1)) < 0.1
    assert estimate.model == "default_v1"
    before, after = (read_model_file(path, ModelHeader)[0] for path in (old, *tmp_path.rglob("*.npz")))
    assert (after.format_version, after.device, after.seed) == (2, before.device, before.seed)
    monkeypatch.delattr(migration, "train_pressure")
    np.testing.assert_equal(run("default", old).maps, estimate.maps)


def test_a_model_that_names_an_unknown_feature_is_refused(tmp_path):
    header, arrays = read_model_file(STORED["default"], ModelHeader)
    arrays["absorption.features"][0] = "colour"
    write_model_file(tmp_path / "m.npz", header, arrays)
    with pytest.raises(QpaiError, match="feature 'colour'"):
        run("default", tmp_path / "m.npz")


@pytest.mark.parametrize("method", STORED)
def test_a_damaged_array_is_refused(method, tmp_path):
    header, arrays = read_model_file(STORED[method], ModelHeader)
    for name, array in arrays.items():
        spoiled = [None, np.zeros(array.shape, complex), array[None]]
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


def test_a_shipped_model_is_chosen_by_what_it_covers():
    def chosen(method, **tissue):
        scan = Volume(np.random.default_rng(0).random((9, 9, 9)), "zyx", (0.6,) * 3)
        device = load_device("swept-probe").but(name="mine", tissue=tissue)
        return choose_model(observe(scan, device, QuantifySettings(method=method)), silent).provenance.name

    assert chosen("default") == chosen("default", margin_mm=(12.1,) * 3) == "any.default"
    assert chosen("paper", margin_mm=(12.1,) * 3, vessel_absorption_per_cm=(2, 8)) == "swept-probe.paper"
    with pytest.raises(QpaiError, match="has no model"):
        chosen("paper", vessel_absorption_per_cm=(1, 30))


def test_a_users_model_gives_way_on_a_grid_that_it_does_not_cover():
    device = read_model_file(STORED["default"], ModelHeader)[0].device
    scan = Volume(stored_outputs()["scan"], "zx", (0.1, 0.1))
    chosen = choose_model(observe(scan, device, QuantifySettings(model=STORED["default"])), silent)
    assert (chosen.provenance.name, [note.code for note in chosen.provenance.notes]) == ("any.default", ["other_grid"])


def test_the_shipped_models_are_small_and_record_their_scores():
    sizes = {path: path.stat().st_size for method in STORED for path in MODELS.glob(f"*.{method}.npz")}
    assert len(sizes) == 2
    assert max(sizes.values()) < 8e6
    assert sum(sizes.values()) < 15e6
    assert all("absorption error" in read_model_file(path, ModelHeader)[0].scores for path in sizes)
