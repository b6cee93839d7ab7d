"""STL files as other programs write them."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from topogan.errors import InputError
from topogan.formats.problems.shape_files import read_mesh

trimesh = pytest.importorskip("trimesh", reason="the extra `cad` is not installed")

CENTRES = {axis: np.arange(-16, 24) + 0.5 for axis in "xyz"}


def box(x, y=(0, 8), z=(0, 6)):
    return np.array(trimesh.creation.box(bounds=np.transpose([x, y, z])).triangles)


def inverted(triangles, which=np.s_[:]):
    triangles = triangles.copy()
    triangles[which] = triangles[which, ::-1].copy()
    return triangles


def split(triangles, first=1):
    """Cut the first triangles in two, and leave their neighbours whole."""
    a, b, c = triangles[:first].transpose(1, 0, 2)
    cut = 0.3 * a + 0.7 * b
    return np.concatenate([np.stack([a, cut, c], 1), np.stack([cut, b, c], 1), triangles[first:]])


def refined(triangles):
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles))
    return np.array(mesh.subdivide().subdivide().triangles)


def shuffled(*bodies):
    return np.random.default_rng(0).permutation(np.concatenate(bodies))


def binary(*bodies):
    soup = trimesh.triangles.to_kwargs(np.concatenate(bodies))
    return trimesh.Trimesh(**soup, process=False).export(file_type="stl")


def text(triangles, style="e"):
    facets = (
        "  facet normal 0 0 0\n    outer loop\n"
        + "".join(f"      vertex {x:{style}} {y:{style}} {z:{style}}\n" for x, y, z in corners)
        + "    endloop\n  endfacet\n"
        for corners in triangles
    )
    return f"solid part\n{''.join(facets)}endsolid part\n".encode()


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "body.stl").write_bytes(content)
        return read_mesh(tmp_path / "body.stl", {})

    return read


BLOCK, CAVITY = box((0, 14)), box((2, 8), (2, 6), (1, 5))  # 672 and 96 elements
BINARY, TEXT = binary(BLOCK), text(BLOCK)
DIALECTS = {
    "line end": BINARY + b"\r\n",
    "padding": BINARY.ljust(1024, b"\0"),
    "comment": BINARY + b"written by a program that signs its work, at some length\n",
    "binary named solid": b"solid facet outer loop".ljust(80) + BINARY[80:] + b"\n",
    "no count": BINARY[:80] + bytes(4) + BINARY[84:],
    "keywords in the name": TEXT.replace(b"part", b"solid vertex 1 normal facet endsolid"),
    "end solid": TEXT.replace(b"end", b"end "),
    "no endsolid": TEXT.removesuffix(b"endsolid part\n"),
    "capitals": TEXT.upper(),
    "old Mac": TEXT.replace(b"\n", b"\r"),
    "one line": TEXT.replace(b"\n", b"\t"),
    "decimal commas": TEXT.replace(b".", b","),
    "no normals": TEXT.replace(b"0 0 0", b"-1.#IND nan nan"),
    "Windows' letters": TEXT.replace(b"part", "Träger".encode("cp1252")) + b"\x1a",
    "UTF-16": TEXT.decode().encode("utf-16"),
    "padded text": TEXT + bytes(7),
    "a solid for each face": b"".join(text(BLOCK[start : start + 2]) for start in range(0, 12, 2)),
    "an empty solid": TEXT + text([]),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_whole_file_is_read_in_any_dialect(read, dialect):
    mesh = read(DIALECTS[dialect])
    np.testing.assert_array_equal(mesh.points[mesh.triangles], BLOCK)


def test_a_file_that_is_cut_short_is_refused(read):
    second = text(box((20, 22)))
    texts = [TEXT + second[:length] for length in (*range(1, 40), *range(40, len(second) - 30, 13))]
    for content in (*texts, TEXT + second[: second.index(b"endfacet") + 9], BINARY[:-50], b""):
        with pytest.raises(InputError, match="truncated"):
            read(content)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (binary(BLOCK[:-1]), r"not closed: 3 of its edges .* at \(14, "),
        (binary(BLOCK, box((20, 20.1), (0, 0.1), (0, 0.1))[1:]), r"not closed: .* at \(20, "),
        (binary(split(BLOCK[np.ptp(BLOCK[..., 0], axis=1) > 0], 8)), "not closed"),
        (binary(BLOCK[:1], inverted(BLOCK[:1])), "not closed"),
        (binary(box((0, 0))), "not closed|flat"),
        (binary(0 * BLOCK), "no area"),
        (binary(BLOCK * [1, 1, np.nan]), "a coordinate is nan"),
        (BINARY + BINARY, "other data follow its 12 triangles"),
        (TEXT.replace(b"1.400000e+01", b"***", 1), "line 10: .*three numbers"),
        (TEXT.replace(b"endloop", b"vertex 1 1 1 endloop", 1), "line 3: .*three vertices"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_faulty_file_gets_its_cause(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


NOISE = np.random.default_rng(0).uniform(-1e-3, 1e-3, BLOCK.shape)
HALF, HOLLOW = box((-2, 10)), np.concatenate([BLOCK, inverted(CAVITY)])
MIRROR = np.array([-1, 1, 1])
BODIES = {
    "T-junction": ([split(BLOCK)], 672),
    "T-junctions and flipped faces": ([inverted(split(BLOCK, 12), np.s_[::5])], 672),
    "cracks": ([inverted(BLOCK + NOISE, np.s_[:3])], 672),
    "a repeated triangle": ([BLOCK[4:5], BLOCK, inverted(BLOCK[9:10])], 672),
    "two-sided": ([np.stack([BLOCK, inverted(BLOCK)], axis=1).reshape(-1, 3, 3)], 672),
    "a stray line": ([BLOCK, [[[20, 0, 0], [21, 0, 0], [22, 0, 0]]]], 672),
    "twice": ([HOLLOW, HOLLOW, box((20, 21))], 624),
    "mirrored overlap": ([HALF, HALF * MIRROR], 960),
    "mirrored at a wall": ([HOLLOW, HOLLOW * MIRROR], 1152),
    "mirrored with a T-junction": (
        [split(HOLLOW[::-1], 14), split(HOLLOW[::-1], 14) * MIRROR],
        1152,
    ),
    "mirrored about a cavity": ([HOLLOW - [5, 0, 0], (HOLLOW - [5, 0, 0]) * MIRROR], 768),
    "a shared wall, flipped": ([inverted(BLOCK, np.s_[10:]), box((14, 20))], 960),
    "a shared wall, shuffled": ([shuffled(HOLLOW, box((14, 20)))], 864),
    "a finely meshed shared wall": ([refined(BLOCK), refined(box((14, 20)))], 960),
    "a shared edge": ([inverted(BLOCK), box((14, 16), (8, 10))], 696),
    "flips on a shared edge": ([inverted(BLOCK, [0]), inverted(box((0, 4), (0, 10)), [0])], 720),
    "a flush body": ([BLOCK, box((0, 4))], 672),
    "a flush pocket": ([BLOCK, inverted(box((0, 4), (2, 6), (1, 5)))], 608),
    "an insert": ([HOLLOW, CAVITY], 672),
    "a rod through a cavity": ([HOLLOW, box((-2, 16), (3, 5), (2, 4))], 616),
    "cavities that overlap": ([HOLLOW, inverted(box((6, 12), (3, 5), (2, 4)))], 560),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_mesh_holds_what_its_bodies_do(read, capsys, name):
    bodies, elements = BODIES[name]
    mesh = read(binary(*bodies))
    mirrored = mesh.moved({"x": ("y", 1, 0), "y": ("x", 1, 0), "z": ("z", 1, 0)})
    assert mesh.covers(CENTRES).sum() == mirrored.covers(CENTRES).sum() == elements
    assert ((mesh.depth(CENTRES) > 0).sum(), capsys.readouterr().err) == (elements, "")


@pytest.mark.parametrize("turned", range(8))
def test_shells_inside_each_other_alternate_whichever_way_they_face(read, capsys, turned):
    shells = BLOCK, CAVITY, box((3, 5), (3, 5), (2, 4))
    facing = [
        inverted(s, np.s_[1:] if turned >> n & 1 else np.s_[:1]) for n, s in enumerate(shells)
    ]
    assert read(binary(shuffled(*facing))).covers(CENTRES).sum() == 672 - 96 + 8
    warned = re.search(r"body.stl: .*\(5, 4, 3\).*cavity", capsys.readouterr().err)
    assert bool(warned) == (turned % 4 in (0, 3))


@pytest.mark.parametrize("turn", [np.array, inverted])
def test_a_pin_whose_ends_are_buried_is_no_cavity(read, turn):
    ring = np.array(trimesh.creation.annulus(0.1, 9, 8, sections=12).triangles)
    pin = box((-6, 6), (-1, 1), (-1, 1))  # it crosses the ring's narrow bore
    assert read(binary(ring, turn(pin))).covers(CENTRES).sum() == (
        read(binary(ring)).covers(CENTRES).sum()
    )


STEP = trimesh.creation.extrude_triangulation(
    [[0, 0], [8, 0], [8, 5], [5, 5], [5, 8], [0, 8]], [[0, n, n + 1] for n in range(1, 5)], 8
).triangles  # 440 elements


@pytest.mark.parametrize("seed", range(10))
def test_a_flush_pocket_is_empty_at_any_angle_unless_it_stands_out(read, seed):
    turn = Rotation.random(None, seed).as_matrix()
    for pocket, volume in (
        (box((1, 6), (2, 5), (1, 5)), 440 - 60),  # it ends on the step's inner edge
        (box((1, 6), (2, 5.1), (1, 5)), 440 + 62),
        (box((2, 3), (0, 8), (2, 8)), 440 - 48),  # a slot, open on three sides
    ):
        pocket = inverted(pocket)
        sliver = np.array([[1, 0, 0], [0, 1, 0], [0.3, 0.7, 0]]) @ pocket[:1]  # at the T-junction
        mesh = read(binary(STEP @ turn, split(pocket) @ turn, sliver @ turn))
        assert np.linalg.det(mesh.points[mesh.triangles]).sum() / 6 == pytest.approx(volume, 1e-4)


def test_small_gaps_and_faces_that_were_meshed_apart_change_nothing(read):
    ball = np.array(trimesh.creation.icosphere(3, 9).triangles)
    wanted = read(binary(ball)).covers(CENTRES)
    np.testing.assert_array_equal(read(binary(ball[1:-2])).covers(CENTRES), wanted)
    coarse, fine = (np.array(trimesh.creation.cylinder(9, 8, n).triangles) for n in (40, 56))
    walls, caps = (np.ptp(mesh[..., 2], axis=1) > 0 for mesh in (coarse, fine))
    can = read(binary(coarse[walls], fine[~caps])).covers(CENTRES)
    np.testing.assert_array_equal(can, read(binary(coarse)).covers(CENTRES))


@pytest.mark.parametrize(
    ("write", "start", "side"),
    [
        (binary, 2500.3, 0.3),
        (binary, -31415.9265, 0.7),
        (text, 2718.28182, 0.3),
        (lambda body: text(body, "g"), 1234.5678, 1 / 3),
        (lambda body: text(body, "f"), 2.7182818, 0.001 / 3),
    ],
)
def test_a_mesh_far_from_the_origin_holds_the_nodes_on_its_faces(
    typed, tmp_path, write, start, side
):
    bodies = {"space": box((0, 10)), "bolts": box((0, 2)), "pin": box((7, 10), (2, 4), (1, 5))}
    for name, body in bodies.items():
        (tmp_path / f"{name}.stl").write_bytes(write(body * side + start * np.array([1, -1, 0.37])))
    problem = typed(f"""{{element_size: {side}, domain: {{mesh: space.stl}}, domain_fraction: 0.4,
    supports: {{mesh: bolts.stl, fix: xyz}}, loads: {{mesh: pin.stl, force: [0, 1, 0]}}}}""")
    assert (problem.shape, problem.empty.any()) == ((6, 8, 10), False)
    assert (problem.supported_nodes.sum(), problem.loaded_nodes.sum()) == (3 * 9 * 7, 4 * 3 * 5)


def test_typed_places_meet_the_nodes_of_a_far_mesh(typed, tmp_path):
    (tmp_path / "space.stl").write_bytes(binary(box((0, 10)) * 0.3 + 20000.3))
    problem = typed("""{element_size: 0.3, domain: {mesh: space.stl}, domain_fraction: 0.4,
    supports: {face: left, fix: xyz},
    loads: {sphere: {x: 20001.8, y: 20001.5, z: 20001.2, radius: 0.3}, force: [0, 1, 0]}}""")
    assert (problem.origin, problem.loaded_nodes.sum()) == ((20000.3,) * 3, 7)
