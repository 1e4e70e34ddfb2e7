import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from napari_qpai.cli import devices
from napari_qpai.cli.main import COMMANDS, main

HEAVY = {"matplotlib", "napari", "numba", "pandas", "qtpy", "scipy", "sklearn"}


def python(code, **variables):
    code = f"import sys; from napari_qpai.cli.main import *\n{code}"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, env=os.environ | variables)


def test_help_lists_every_command(capsys):
    assert main(["--help"]) == 0
    assert set(COMMANDS) <= set(capsys.readouterr().out.split())


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.strip() == version("napari-qpai")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    assert main([command, "--help"]) == 0
    assert f"qpai {command}" in capsys.readouterr().out


def test_help_and_mistakes_load_no_heavy_library():
    report = "print(*sys.modules, file=sys.stderr)"
    code = (
        f"main(['--help']); main(['nope']); {report}; [main([c, '--help']) for c in ('fluence', 'simulate')]; {report}"
    )
    _, first, second = (set(line.split()) for line in python(code).stderr.decode().splitlines())
    assert not first & {*HEAVY, "numpy", "pydantic"}
    assert not second & HEAVY


def test_output_survives_a_console_without_unicode():
    assert b"Gr\\xf6hl" in python("sys.exit(main(['devices']))", PYTHONIOENCODING="ascii").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("quantfy scan.tif", "no command 'quantfy'"),
        ("--verbose", "--verbose"),
        ("devices --nope", "--nope"),
        ("simulate --out folder", "--device"),
        ("simulate --device any --out folder --scans many", "scans"),
        ("info missing.tif", "missing.tif does not exist"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(arguments, cause, capsys):
    assert main(arguments.split()) == 2
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert cause in error


def test_interruptions_are_quiet_and_faults_are_not_hidden(monkeypatch, capsys):
    def status(failure):
        def fail():
            raise failure

        monkeypatch.setattr(devices, "built_in_devices", fail)
        try:
            return main(["devices"])
        except SystemExit as stop:
            return stop.code

    assert status(KeyboardInterrupt) == 130
    assert status(MemoryError) == 2
    assert "Out of memory" in capsys.readouterr().err
    with pytest.raises(ZeroDivisionError):
        status(ZeroDivisionError)
