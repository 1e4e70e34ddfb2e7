import errno
import itertools
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import atomic_path
from napari_qpai.core.progress import part
from napari_qpai.core.threads import map_threads, thread_count
from napari_qpai.core.volume import Volume


@pytest.mark.parametrize(
    ("failure", "raised"), [(OSError(errno.ENOSPC, "No space left"), QpaiError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path, failure, raised):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(raised), atomic_path(path) as partial:
        partial.write_text("half of the ne")
        raise failure
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_threads_answer_in_order_and_work_little_ahead():
    started = []

    def square(n):
        started.append(n)
        time.sleep(0.01 * (n == 0))
        return n * n

    results = map_threads(square, itertools.count())
    assert list(itertools.islice(results, 5)) == [0, 1, 4, 9, 16]
    results.close()
    assert len(started) <= 5 + thread_count()


def test_parts_of_progress_nest():
    seen = []
    part(part(lambda *report: seen.append(report), 0.5, 1, "outer"), 0, 0.5)(0.5, "inner")
    assert seen == [(0.625, "outer")]


def test_a_volume_knows_its_frames_and_what_it_lacks():
    volume = Volume(np.arange(48).reshape(2, 2, 3, 4), "twzx", (0.1, None))
    assert (volume.spatial_shape, volume.frame(1).axes, volume.frame(1).data[0, 0, 0]) == ((3, 4), "wzx", 24)
    with pytest.raises(QpaiError, match="frames are 0 to 1"):
        volume.frame(2)
    with pytest.raises(QpaiError, match="no voxel size in x"):
        volume.known_spacing_mm()
    with pytest.raises(QpaiError, match="do not describe"):
        Volume(volume.data, "zyx", (1, 1, 1))


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops root too
    (tmp_path / "run.py").write_text(
        "from napari_qpai.core.threads import kernel\n@kernel()\ndef double(x): return 2 * x\nprint(double(21))"
    )
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__"))
    run = subprocess.run(
        [sys.executable, tmp_path / "run.py"], env=os.environ | blocked, capture_output=True, text=True
    )
    assert (run.stdout, run.stderr) == ("42\n", "")
