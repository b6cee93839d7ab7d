"""Time and peak memory of `topogan import` on n and on 10 n samples of each format.

python benchmarks/bench_import.py [n] [quickto] [topodiff] [topologygan] [engibench] [folder]

The sources are written here, at each format's real size. Their designs are noise, which compresses
worst. The check is off, as it costs the same at any size.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pyarrow
from PIL import Image
from pyarrow import parquet

# VmHWM starts afresh with the program, whereas ru_maxrss would begin at this script's own peak.
MEASURED = """
import json, sys, time
from pathlib import Path
from topogan.formats.importers.importing import import_dataset
wall, cpu = time.perf_counter(), time.process_time()
count = len(import_dataset(*sys.argv[1:], check=0, progress=False).dataset)
peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
print(json.dumps([count, time.perf_counter() - wall, time.process_time() - cpu, peak]))
"""
rng = np.random.default_rng(0)


def noise(*shape):
    return rng.random(shape, dtype="f4")


def quickto(folder, count):
    with h5py.File(folder / f"1 1 {count}", "w") as file:
        file["topologies"] = noise(count, 140, 50)
        file["inputs/VF"] = np.full(count, 0.5)
        file["inputs/forces"] = np.tile([[10.0, 40], [100, 70], [30, -5], [-80, 60]], (count, 1, 1))
        file["inputs/dispBoundConds"] = np.full((count, 3, 3), 4)


def topodiff(folder, count):
    (folder / "training_data").mkdir()
    entries = []
    for number in range(count):
        Image.fromarray(noise(64, 64) < 0.5).save(folder / f"training_data/gt_topo_{number}.png")
        load = {"load_coord": np.array([[1, 0.5]]), "x_loads": [0.0], "y_loads": [-1.0]}
        entries.append({"VF": 0.5, "BC_conf": [(list(range(1, 66)), 3)], **load})
    np.save(folder / "training_data_summary.npy", np.array(entries))


def topologygan(folder, count):
    rows = np.lib.format.open_memmap(folder / "data.npy", "w+", "f4", (count, 171841))
    rows[:, :8192], rows[:, 8192:16384:128], rows[:, 24576 + 127] = 0.5, 3, -1
    rows[:, 32768:40769] = noise(count, 8001)
    rows.flush()


def engibench(folder, count):
    """Write a Parquet file with one row group, which is the hardest to stream."""
    designs = pyarrow.array(noise(count * 50 * 100))
    for length in (100, 50):
        designs = pyarrow.ListArray.from_arrays(np.arange(0, len(designs) + 1, length), designs)
    rest = {name: np.full(count, 0.5) for name in ("volfrac", "forcedist", "c")}
    parquet.write_table(pyarrow.table({"optimal_design": designs, **rest}), folder / "a.parquet")


def problem_files(folder, count):
    for number in range(count):
        (folder / f"{number}.yaml").write_text(
            "width: 64\nheight: 64\nvolume_fraction: 0.5\n"
            "supports: {edge: left, fix: xy}\nloads: {x: 64, y: 0, force: [0, -1]}\n"
        )
        np.save(folder / f"{number}.npy", noise(64, 64))


WRITERS = {writer.__name__: writer for writer in (quickto, topodiff, topologygan, engibench)}
WRITERS["folder"] = problem_files


def measure(name, count):
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        source.mkdir()
        WRITERS[name](source, count)
        command = [sys.executable, "-c", MEASURED, source, Path(scratch, "out.h5")]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


if __name__ == "__main__":
    small = next((int(word) for word in sys.argv[1:] if word.isdigit()), 300)
    print(f"{'format':<12}{'samples':>8}{'wall s':>9}{'CPU s':>9}{'peak MiB':>10}")
    for name in [word for word in sys.argv[1:] if not word.isdigit()] or WRITERS:
        for count in (small, 10 * small):
            made, wall, cpu, peak = measure(name, count)
            print(f"{name:<12}{made:>8}{wall:>9.1f}{cpu:>9.2f}{peak:>10.0f}", flush=True)
