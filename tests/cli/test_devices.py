import re
import tomllib
from pathlib import Path

import pytest

from napari_qpai.cli.main import main
from napari_qpai.devices.device import Device, load_device


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_lists_the_built_in_devices(capsys):
    assert main(["devices"]) == 0
    assert re.findall(r"(?m)^\S+", capsys.readouterr().out) == [
        "linear-array",
        "msot-acuity",
        "msot-ring",
        "swept-probe",
        "wide-field",
    ]


def test_it_prints_a_device_file(capsys):
    assert main(["devices", "msot-ring"]) == 0
    assert Device.model_validate(tomllib.loads(capsys.readouterr().out)) == load_device("msot-ring")


def test_a_copy_keeps_its_comments_and_is_never_replaced(capsys):
    assert main(["devices", "swept-probe", "--out", "mine.toml"]) == 0
    assert main(["devices", "wide-field", "--out", "mine.toml"]) == 2
    assert "exists" in capsys.readouterr().err
    assert load_device("mine.toml") == load_device("swept-probe")
    assert "# Two lines" in Path("mine.toml").read_text("utf-8")


def test_a_check_tells_how_much_light_enters(capsys):
    Path("mine.toml").write_text(
        'name = "wide"\nlights = [{shape = "rectangle", size_mm = 20}]\n'
        "[tissue]\nmargin_mm = [0, 0, 0]\n[grid]\nshape = [30, 20, 40]"
    )
    assert main(["devices", "mine.toml", "--check"]) == 0
    out = capsys.readouterr().out
    assert "15 × 10 × 20 mm" in out
    assert "50% of the light enters" in out


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("size_mm = '5 mm'", "lights[1].size_mm"),
        ("size_mm = 5\nposition_mm = [-5, 0, 0]\ndirection = [-1, 0, 0]", "No light"),
        ("size_mm = 5\n[grid]\nshape = [900, 900, 900]", "grid.shape"),
    ],
)
def test_a_check_finds_mistakes(rest, cause, capsys):
    Path("mine.toml").write_text(f'name = "mine"\n[[lights]]\nshape = "disc"\n{rest}')
    assert main(["devices", "mine.toml", "--check"]) == 2
    assert cause in capsys.readouterr().err


def test_the_manuals_example_prints_what_the_manual_says(capsys):
    manual = (Path(__file__).parents[2] / "docs" / "devices.md").read_text("utf-8")
    Path("my-probe.toml").write_text(re.search(r"```toml test my-probe.toml\n(.*?)```", manual, re.DOTALL)[1], "utf-8")
    assert main(["devices", "my-probe.toml", "--check"]) == 0
    assert capsys.readouterr().out in manual
