import contextlib
import hashlib
import shutil
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_qpai import Estimate, QpaiError, QuantifySettings, Volume, load_device
from napari_qpai.devices.device import built_in_devices
from napari_qpai.workflows.analysis import read_own_scan
from napari_qpai.workflows.choices import Selection
from napari_qpai.workflows.recipe import Recipe, Record, Source
from napari_qpai.workflows.regions import drawn_mask, place_regions

STORED = Path(__file__).with_name("recipe_v1.toml")
SCAN = Volume(np.zeros((4, 2, 6)), "zyx", (0.5, 0.5, 0.5))
ESTIMATE = Estimate(SCAN, {"cnr": SCAN.data + 5}, SCAN.data == 0, SCAN.data == 0)


def test_the_first_format_always_opens():
    recipe = Recipe.load(STORED)
    assert (recipe.device, recipe.quantify.gain, recipe.selection.percent) == ("wide-field", 480, 12.5)
    assert recipe.scan.path == STORED.with_name("mouse.tif").resolve()
    sizes = {region.name: region.voxels.size for region in place_regions(recipe.regions, ESTIMATE)}
    assert sizes == {"vessels": 48, "CNR ≥ 3": 48, "box": 6, "artery": 12, "paint 2": 1}
    assert drawn_mask(recipe.masks.noise, SCAN).sum() == 4


@pytest.mark.parametrize("version", [1, 2])
def test_a_first_format_recipe_keeps_a_patato_image_as_it_was_read_then(tmp_path, version):
    """Version 1 turned a linear probe's image upside down, and its regions were drawn on that."""
    stored = np.arange(48, dtype=np.float32).reshape(8, 6)
    with h5py.File(tmp_path / "scan.hdf5", "w") as file:
        file["recons/bp/0"] = stored[None, None, None]
        for axis, span in (("X", (-0.002, 0.002)), ("Y", (0.001, 0.008))):
            file["recons/bp/0"].attrs[f"RECONSTRUCTION_FIELD_OF_VIEW_{axis}"] = span
        file["GEOMETRY"] = np.outer(np.linspace(-0.01, 0.01, 16), (1, 0, 0))
    voxels = stored[::-1] if version == 1 else stored
    scan = {"path": "scan.hdf5", "sha256": hashlib.sha256(voxels.astype("<f4").tobytes()).hexdigest()}
    (tmp_path / "recipe.toml").write_text(tomli_w.dumps({"format_version": version, "scan": scan}))
    opened = read_own_scan(Recipe.load(tmp_path / "recipe.toml"))
    np.testing.assert_array_equal(opened.data, voxels)
    assert ("geometry" in opened.assumed) == (version == 1)


def test_a_saved_recipe_loads_the_same_and_moves_with_its_folder(tmp_path):
    recipe = Recipe.load(STORED).but(device=load_device("msot-ring"), result=Record(fitted={"gain": (np.inf,)}))
    recipe = recipe.updated(
        scan=Source(path=tmp_path / "a/scans/µ.tif"), quantify=QuantifySettings(model=tmp_path / "a/m.npz")
    )
    recipe.save(tmp_path / "a/recipe.toml")
    assert Recipe.load(tmp_path / "a/recipe.toml") == recipe
    (tmp_path / "a").rename(tmp_path / "b")
    assert Recipe.load(tmp_path / "b/recipe.toml").scan.path == tmp_path / "b/scans/µ.tif"


def test_a_device_file_is_found_beside_the_recipe(tmp_path):
    shutil.copy(built_in_devices()["wide-field"], tmp_path / "mine.toml")
    (tmp_path / "recipe.toml").write_text('device = "mine.toml"')
    assert Recipe.load(tmp_path / "recipe.toml").device == load_device("wide-field")


def test_only_the_flags_that_were_given_override_a_recipe():
    recipe = Recipe(selection=Selection(ranking="signal", max_error_percent=5)).updated(selection=Selection(percent=30))
    assert (recipe.selection.ranking, recipe.selection.slider) == ("signal", 30)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format_version = 3", "newer"),
        ("", "is empty"),
        ("# device = 'wide-field'\n", "is empty"),
        ("[selection]\npercnt = 5", "selection.percnt: unknown key"),
        ("[selection]\nquantity = 'mua'", "no quantity 'mua'"),
        ("[result]\nfiles = ['../scan.tif']", "result.files"),
        ("device = 'wide'", "No device"),
        ('[scan]\npath = "a\\u0000b"', "scan.path"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(QpaiError, match=cause):
        Recipe.load(tmp_path / "recipe.toml")


def places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


ODD = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.sampled_from(["", "\0", "x" * 5000, "."]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["kind", "name", "1"]), inner),
    max_leaves=6,
)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(data=st.data())
def test_a_damaged_recipe_works_or_is_refused(tmp_path_factory, data):
    tree = tomllib.loads(STORED.read_text("utf-8"))
    holder, key = data.draw(st.sampled_from(list(places(tree))))
    holder[key] = data.draw(ODD)
    content = tomli_w.dumps(tree).encode()
    if data.draw(st.integers(0, 3)) == 0:
        cut = data.draw(st.integers(0, len(content)))
        content = content[:cut] + data.draw(st.binary(max_size=3)) + content[cut + data.draw(st.integers(0, 40)) :]
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    path.write_bytes(content)
    with contextlib.suppress(QpaiError):
        recipe = Recipe.load(path)
        assert all(region.voxels.size <= 48 for region in place_regions(recipe.regions, ESTIMATE))
        recipe.save(path)
        assert Recipe.load(path).same_numbers(recipe)
