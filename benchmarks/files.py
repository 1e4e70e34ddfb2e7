"""How long a large file takes to show its first (z, x) plane, and how much memory that needs.

python benchmarks/files.py [GB]
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import h5py
import nibabel
import nrrd
import numpy as np
import tifffile

from napari_qpai import read_scan

SIDE = 1024


def save_hdf5(path, data):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("p0", data.shape, data.dtype, chunks=(16, 64, 64))
        for z in range(0, len(data), 16):
            dataset[z : z + 16] = data[z : z + 16]


def save_nrrd(path, data):
    """pynrrd would copy the whole array, so it writes one slice and the rest is appended."""
    nrrd.write(str(path), data[:1], {"encoding": "raw"}, index_order="C")
    path.write_bytes(path.read_bytes().replace(b"%d 1\n" % SIDE, b"%d %d\n" % (SIDE, len(data)), 1))
    with path.open("ab") as file:
        file.writelines(plane.tobytes() for plane in data[1:])


def save_tiff(path, data, **options):
    tifffile.imwrite(path, iter(data), shape=data.shape, dtype=data.dtype, bigtiff=True, ome=True, **options)


def save_npy(path, data):
    np.lib.format.open_memmap(path, "w+", data.dtype, data.shape)[:] = data


SAVERS = {
    "plain.tif": lambda path, data: save_tiff(path, data, metadata={"axes": "ZYX"}),
    "zstd.tif": lambda path, data: save_tiff(path, data, metadata={"axes": "ZYX"}, compression="zstd"),
    "raw.nrrd": save_nrrd,
    "plain.nii": lambda path, data: nibabel.save(nibabel.Nifti1Image(data.T, np.eye(4)), path),
    "plain.npy": save_npy,
    "chunked.h5": save_hdf5,
}


def first_plane(path):
    return read_scan(path).data[:, SIDE // 2]


def main(gigabytes):
    plane = np.random.default_rng(0).random((SIDE, SIDE), np.float32)
    data = np.broadcast_to(plane, (round(gigabytes * 2**30 / plane.nbytes), SIDE, SIDE))
    print(f"{data.shape} float32\n{'file':<12}{'seconds':>9}{'CPU s':>8}{'peak MB':>9}")
    for name, save in SAVERS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            save(path, data)
            start, cpu_start = time.perf_counter(), time.process_time()
            found = first_plane(path)
            seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
            np.testing.assert_array_equal(found, data[:, SIDE // 2])
            tracemalloc.start()
            first_plane(path)
            print(f"{name:<12}{seconds:9.2f}{cpu_seconds:8.2f}{tracemalloc.get_traced_memory()[1] / 2**20:9.0f}")
            tracemalloc.stop()


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 2)
