"""Optimise and export real parts, and measure the exported files.

python benchmarks/bench_parts.py [--picture docs/bracket.png] [--ge FOLDER]

FOLDER holds GE_domain.STL, GE_fixed.STL and GE_force.STL, from github.com/ooibhadode/FreeTO.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ezdxf
import numpy as np
import shapely
import trimesh

import topogan as tg
from topogan.plots.structures import Picture, draw, save


def made(folder, problem, *options):
    """Run `optimize` and `export`. Return their seconds and the design's summary."""
    began = time.perf_counter()
    for command in (["optimize", f"problem={problem}", *options], ["export", f"design={folder}"]):
        whole = [sys.executable, "-m", "topogan", *command, f"out={folder}"]
        subprocess.run(whole, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began, json.loads((folder / "summary.json").read_text())


def read_dxf(path):
    space = ezdxf.readfile(path).modelspace()
    circles = [(*circle.dxf.center.vec2, circle.dxf.radius) for circle in space.query("CIRCLE")]
    rings = [shapely.Polygon(line.get_points("xy")) for line in space.query("LWPOLYLINE")]
    part = shapely.Polygon()
    for ring in (*rings, *(shapely.Point(x, y).buffer(radius, 64) for x, y, radius in circles)):
        part ^= ring
    return part, sorted(circles)


def bracket(folder, option):
    seconds, summary = made(folder, "bolted_bracket", option)
    part, circles = read_dxf(folder / "design.dxf")
    thin = (part - part.buffer(-2).buffer(2)).area / part.area
    image = shapely.transform(part, lambda points: points * [1, -1] + [0, 80])
    print(
        f"bracket, {option}: {seconds:.1f} s, compliance {summary['compliance']:.0f}, "
        f"{thin:.2%} thinner than 4 mm, {part.hausdorff_distance(image):.3f} mm from its mirror "
        f"image, circles {circles}"
    )


def ge_bracket(folder, source, size, *options):
    space, bolts, pin = (str(source / f"GE_{name}.STL") for name in ("domain", "fixed", "force"))
    forces = {"pull": [0, 0, 1500], "down": [0, -2000, 0]}
    problem = {
        "element_size": size,
        "domain": {"mesh": space},
        "domain_fraction": 0.3,
        "physics": {"young": 210000},
        "supports": {"mesh": bolts, "fix": "xyz"},
        "loads": [{"mesh": pin, "force": force, "case": case} for case, force in forces.items()],
        "solid": [{"mesh": bolts}, {"mesh": pin}],
    }
    (path := folder / "problem.json").write_text(json.dumps(problem))
    seconds, summary = made(folder, path, *options)
    solid, empty = trimesh.load_mesh(folder / "design.stl"), tg.load_problem(path).empty
    rings = [ring for file in (bolts, pin) for ring in trimesh.load_mesh(file).split()]
    gap = max(solid.kdtree.query(ring.vertices)[0].min() for ring in rings)
    print(
        f"GE, {size} mm, {' '.join(options)}: {(~empty).sum():,} of {empty.size:,} elements, "
        f"{seconds:.0f} s, compliance {summary['compliance']:.1f}, watertight {solid.is_volume}, "
        f"{solid.body_count} piece, at most {gap:.2f} mm from each of {len(rings)} rings"
    )


def picture(folder, path):
    problem, density = tg.load_problem("bolted_bracket"), np.load(folder / "design.npy")
    stress = np.ma.masked_where(density < 0.5, tg.solve(problem, density).fields["von_mises"])
    figure = Picture(figsize=(11, 2.7), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[1.15, 1])
    draw(left, problem, density)
    image = left.imshow(stress, extent=(0, problem.width, 0, problem.height), vmin=0)
    left.set(xlim=(-2, problem.width + 2), ylim=(-2, problem.height + 2))
    left.set_axis_off()
    figure.colorbar(image, ax=left, label="MPa", shrink=0.7)
    for ring in shapely.get_rings(read_dxf(folder / "design.dxf")[0]):
        right.plot(*ring.xy, "k", linewidth=0.8)
    right.set(aspect=1, xlabel="mm", xlim=(0, 200))
    save(figure, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path)
    parser.add_argument("--ge", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        plain, sized, *solids = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(5))
        bracket(plain, "crisp=true")
        bracket(sized, "member_size=4")
        if arguments.picture:
            picture(sized, arguments.picture)
        if arguments.ge:
            source = arguments.ge.absolute()
            ge_bracket(solids[0], source, 2.25, "crisp=true")
            ge_bracket(solids[1], source, 1.5, "crisp=true")
            ge_bracket(solids[2], source, 1.5, "coarse_steps=40", "steps=15", "crisp=true")
