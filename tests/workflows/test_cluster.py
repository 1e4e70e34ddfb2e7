import json
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from napari_qpai import Cancelled, QpaiError
from napari_qpai.workflows import cluster
from napari_qpai.workflows.batch import run_batch
from napari_qpai.workflows.cluster import map_jobs
from napari_qpai.workflows.recipe import Recipe

# Workers take the quick estimator too. The first job of a worker that is doomed announces itself, and hangs.
PRELOAD = """
import pathlib, runpy, sys, time, types
quick = runpy.run_path({conftest!r})["quick_quantify"]
def quantify(scan, *arguments, **keywords):
    with open({log!r}, "a") as log:
        print(scan.source.name, file=log)
    if "doomed" in sys.argv:
        pathlib.Path({log!r}).with_name("hanging").touch()
        time.sleep(600)
    return quick(scan, *arguments, **keywords)
sys.modules["napari_qpai.quantification.quantify"] = types.SimpleNamespace(quantify=quantify)
"""


def test_a_failure_ends_the_map_unless_it_is_handled():
    def invert(number, progress):
        return 1 / number

    assert dict(map_jobs(invert, [1, 0, 4], on_error=lambda *_: None)) == {1: 1, 0: None, 4: 0.25}
    with pytest.raises(ZeroDivisionError):
        list(map_jobs(invert, [1, 0, 4]))


def test_cancelling_stops_running_jobs_and_starts_no_more():
    started = []

    def endless(item, progress):
        started.append(item)
        while True:
            progress(0.5, "")
            time.sleep(0.001)

    def cancel(fraction, step):
        if fraction > 0:
            raise Cancelled

    threads = threading.active_count()
    with pytest.raises(Cancelled):
        list(map_jobs(endless, range(50), jobs=1, progress=cancel))
    assert (started, threading.active_count()) == ([0], threads)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(QpaiError, match="Cannot reach"):
            list(map_jobs(print, [1], scheduler=f"127.0.0.1:{deaf.getsockname()[1]}"))


@pytest.fixture
def dask(tmp_path):
    pytest.importorskip("distributed")
    processes = []

    def start(*arguments):
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = [sys.executable, "-m", "dask", *map(str, arguments), *local, "--scheduler-file", "scheduler.json"]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.usefixtures("quick_method")
def test_a_study_survives_the_death_of_a_worker(dask, scan_file, tmp_path):
    names = [scan_file(f"scans/{seed}.tif", seed=seed, shape=(20, 20)).name for seed in range(6)]
    preload, log, address_file = tmp_path / "quick.py", tmp_path / "log", tmp_path / "scheduler.json"
    preload.write_text(PRELOAD.format(conftest=str(Path(__file__).parents[1] / "conftest.py"), log=str(log)), "utf-8")
    dask("scheduler", "--port", 0)
    doomed, _ = (
        dask("worker", "--no-nanny", "--nthreads", 1, "--name", name, "--preload", preload, "--local-directory", name)
        for name in ("doomed", "sound")
    )
    wait_for(lambda: address_file.exists() and address_file.read_text().strip().endswith("}"))
    address = json.loads(address_file.read_text())["address"]
    with pytest.importorskip("distributed").Client(address) as client:
        client.wait_for_workers(2, timeout=120)

    def kill_midway(fraction, step):
        if (tmp_path / "hanging").exists() and (tmp_path / "out").exists() and any(tmp_path.glob("out/*/recipe.toml")):
            doomed.kill()

    recipe = Recipe(device="wide-field")
    study = run_batch(tmp_path / "scans", recipe, tmp_path / "out", scheduler=address, progress=kill_midway)
    assert (doomed.poll() is not None, study.failures) == (True, [])
    begun = log.read_text().split()
    assert (sorted(set(begun)), len(begun)) == (names, len(names) + 1)
    run_batch(tmp_path / "scans", recipe, tmp_path / "local")
    assert (tmp_path / "out/statistics.csv").read_bytes() == (tmp_path / "local/statistics.csv").read_bytes()
