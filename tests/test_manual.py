"""The manual's examples run, and its links lead somewhere.

A fenced block in README.md or docs/*.md is run if its opening line ends with the word `test`:

- "```python test" is executed. The blocks of one page share their variables.
- "```sh test" holds one `qpai` command a line, each of which must succeed. A backslash continues a line.
- "```console test" holds commands after "$ ". Each line shown beneath one must be in its output, where "..."
  stands for anything. Spacing does not count.
- "```toml test NAME" is saved as the file NAME, for later blocks to use.

A page's blocks run in order, in one empty folder that holds `sample_data/`, and also `scan.tif` with its
`scan.truth.npz`: one plane of the sample, which is quick to quantify. Mark only examples that take seconds.
"""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from napari_qpai.cli.main import main
from napari_qpai.core.truth import LabelledScan, Truth
from napari_qpai.io.truth import read_labelled, write_labelled

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+) test(?: (\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    scan, truth = read_labelled(ROOT / "sample_data/sample.tif")
    y = truth.roi.sum(axis=(0, 2)).argmax()
    plane = replace(scan, data=scan.data[:, y], axes="zx", spacing_mm=scan.spacing_mm[::2], source=None)
    true = Truth(*(image[:, y] for image in (truth.absorption_per_cm, truth.fluence_per_cm2, truth.roi)))
    write_labelled(tmp_path / "scan.tif", LabelledScan(plane, true))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_command(line, shown, capsys):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "qpai", f"Only qpai commands can be tested: {line}"
    capsys.readouterr()
    status, output = main(arguments), capsys.readouterr()
    assert status == 0, f"{line}\n{output.err}"
    printed = " ".join(output.out.split())
    for expected in shown:
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected.split("..."))
        assert re.search(pattern, printed), f"{line} did not print: {expected}\n{output.out}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, folder, capsys):
    variables = {}
    for language, name, body in BLOCK.findall(page.read_text("utf-8")):
        joined = body.replace("\\\n", " ")
        if name:
            (folder / name).write_text(body, "utf-8")
        elif language == "python":
            exec(compile(body, page.name, "exec"), variables)
        elif language == "sh":
            for line in joined.splitlines():
                if shlex.split(line, comments=True):
                    run_command(line, [], capsys)
        else:
            assert language == "console", f"A {language} block cannot be run."
            for example in re.split(r"^\$ ", joined, flags=re.MULTILINE)[1:]:
                line, *shown = example.splitlines()
                run_command(line, shown, capsys)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]+))?\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), f"{page.name} links to {target}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings]
