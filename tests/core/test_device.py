import re
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_qpai.core.errors import QpaiError
from napari_qpai.devices.calibration import Calibration, Noise, Response
from napari_qpai.devices.detectors import Detectors
from napari_qpai.devices.device import Device, built_in_devices, load_device
from napari_qpai.devices.light import Light
from napari_qpai.devices.scanner import Scanner
from napari_qpai.devices.simulator import Anatomy, ImageGrid, SimulatorSettings
from napari_qpai.devices.tissue import TissuePrior

TABLES = (
    Device,
    Scanner,
    Light,
    Detectors,
    Calibration,
    Noise,
    Response,
    TissuePrior,
    SimulatorSettings,
    Anatomy,
    ImageGrid,
)
STORED = Path(__file__).with_name("device_v1.toml")
TEXT = STORED.read_text("utf-8")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("device") / "mine.toml"

    def load(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_device(path)

    return load


def with_line(line):
    text, count = re.subn(rf"(?m)^{line.split()[0]} = .*$", line, TEXT, count=1)
    assert count
    return text


def test_a_file_of_the_first_format_opens():
    device = load_device(STORED)
    assert device.scanner.emitters[0].size_mm == (8, 4)
    assert device.tissue.reduced_scattering_per_cm == (10, 10)
    assert device.simulator.anatomy.vessel_count == (3, 3)
    assert device.simulator.grid.spacing_mm == (0.5, 1, 0.4)


@pytest.mark.parametrize("name", [*built_in_devices(), STORED])
def test_a_device_survives_toml_and_json(name, tmp_path):
    device = load_device(name)
    device.write_toml(tmp_path / "copy.toml")
    assert load_device(tmp_path / "copy.toml") == device == Device.model_validate_json(device.model_dump_json())


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "devices.md").read_text("utf-8")
    keys = {key for table in TABLES for key in table.model_fields}
    assert not {key for key in keys if not re.search(rf"[`.]\[*{key}\]*[`.]", manual)}


def test_gain_by_wavelength():
    assert load_device(STORED).calibration.gain_at(850) == 520.5
    assert load_device("wide-field").calibration.gain_at(None) == 500
    assert load_device("msot-ring").calibration.gain_at(700) is None
    with pytest.raises(QpaiError, match="760, 850 nm, but none for 800 nm"):
        load_device(STORED).calibration.gain_at(800)


@pytest.mark.parametrize(
    "content",
    [TEXT.encode("utf-8-sig"), TEXT.replace("\n", "\r\n"), with_line('reduced_scattering_per_cm = "10"')],
    ids=["byte-order mark", "Windows line ends", "a number in quotes"],
)
def test_files_as_people_save_them(load, content):
    assert load(content) == load_device(STORED)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('size_mm = "25 mm"', "scanner.lights[1].size_mm: give one number with no unit, or two as [1, 2]"),
        ("size_mm = true", "scanner.lights[1].size_mm: give one number with no unit, or two as [1, 2]"),
        ("size_mm = -1", "scanner.lights[1].size_mm: Input should be greater than or equal to 0"),
        ("spread_rad = 12", "scanner.lights[1].spread_rad: Input should be less than or equal to 1.5"),
        ("position_mm = [0, 0]", "scanner.lights[1].position_mm: give three numbers with no unit, as [z, y, x]"),
        ("direction = [0, 2, 0]", "scanner.lights[1]: direction and along must be non-zero and not parallel"),
        ("direction = [1e-200, 0, 0]", "scanner.lights[1]: direction and along must be non-zero and not parallel"),
        ('shape = "line"', 'scanner.lights[1]: a line has one size_mm: for a width too, use shape = "rectangle"'),
        ("vessel_radius_mm = [2, 1]", "simulator.anatomy.vessel_radius_mm: give the lower bound first"),
        ('anisotropy = "0,9"', "tissue.anisotropy: give a plain number, with a decimal point and no unit"),
        ("std = nan", "calibration.noise.std: Input should be a finite number"),
        ('gain = "high"', "calibration.gain: give one number, or a list of them"),
        ("gain = [1, 2, 3]", "calibration: give one gain, or one for each of wavelengths_nm"),
        ("format_version = 3", "format_version: version 3 is newer than this napari-qpai reads. Upgrade it"),
    ],
)
def test_a_mistake_names_its_key_and_nothing_else(load, line, message):
    with pytest.raises(QpaiError) as error:
        load(with_line(line))
    assert str(error.value) == f"mine.toml: {message}."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line("wavelengths_nm = [0.76, 850]"), "wavelengths_nm[1]: Input should be greater than or equal to 100"),
        (with_line("wavelengths_nm = [850, 850]"), "wavelengths_nm: give each wavelength once"),
        (with_line('wavelengths_nm = "a"'), "wavelengths_nm: give a list, in square brackets"),
        ("", "mine.toml is empty"),
        ("# to do\n", "mine.toml is empty"),
        ('name = "dark"', "lights: missing"),
        ('name = "dark"\nlights = []', "lights: give at least 1"),
        (TEXT.replace("[[lights]]", "[lights]"), "start each with [[scanner.lights]]"),
        (TEXT.replace("[tissue]", "[[tissue]]"), "tissue: give a table"),
        (TEXT.replace("anisotropy", "g"), "tissue.g: unknown key"),
        (TEXT + "[[lights]]\n" * 50, "; and 95 more."),
        (with_line("energy = 2 mJ"), "line 17"),
        (with_line("energy = " + "9" * 5000), "not valid TOML"),
        (with_line("energy = " + "[" * 5000), "not valid TOML"),
        (TEXT.encode("utf-16"), "Save it as UTF-8"),
        (" " * (17 << 20), "limit of 16 MB"),
    ],
    ids=lambda value: f"{value[-20:]!r}",
)
def test_a_wrong_file_is_refused_with_its_cause(load, content, message):
    with pytest.raises(QpaiError, match=re.escape(message)):
        load(content)


def test_an_unknown_name_lists_the_built_in_devices():
    with pytest.raises(QpaiError, match="msot-ring, swept-probe, wide-field"):
        load_device("widefield")


SCALARS = st.floats() | st.integers() | st.booleans() | st.text(max_size=4) | st.dates()
VALUES = SCALARS | st.lists(SCALARS, max_size=4) | st.dictionaries(st.text(max_size=4), SCALARS, max_size=2)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.data(), VALUES)
def test_any_value_is_kept_or_refused_in_one_line_that_names_a_key(load, data, value):
    content = tomllib.loads(TEXT)
    parts = [content, content["lights"][0], *(part for part in content.values() if isinstance(part, dict))]
    table, key = data.draw(st.sampled_from([(table, key) for table in parts for key in table]))
    table[key] = value
    try:
        device = load(tomli_w.dumps(content))
    except QpaiError as error:
        assert len(str(error).splitlines()) == 1
        assert key in str(error)
    else:
        assert Device.model_validate_json(device.model_dump_json()) == device


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, len(TEXT)), st.integers(0, 20), st.binary(max_size=4))
def test_damaged_text_raises_nothing_but_a_message(load, start, length, junk):
    with suppress(QpaiError):
        assert load(TEXT.encode()[:start] + junk + TEXT.encode()[start + length :]).scanner.lights
