"""A small z-buffer renderer for quad meshes, on the CPU."""

import math
from collections.abc import Sequence

import numpy as np

from topogan.mechanics.compiled import compiled
from topogan.plots.scenes import Part

LIGHT = np.array([-0.35, 0.6, 0.72])  # in view coordinates: from the upper left
AMBIENT = 0.45


def camera(turn: float, tilt: float) -> np.ndarray:
    """The view matrix of a camera `turn` degrees to the right and `tilt` degrees above.

    Its rows point right, up and towards the viewer.
    """
    turn, tilt = math.radians(turn), math.radians(tilt)
    right = np.array([math.cos(turn), 0, -math.sin(turn)])
    level = np.array([math.sin(turn), 0, math.cos(turn)])
    towards = math.cos(tilt) * level + [0, math.sin(tilt), 0]
    return np.array([right, np.cross(towards, right), towards])


def render(
    parts: Sequence[Part], view: np.ndarray, extent: Sequence[float], pixels: int
) -> np.ndarray:
    """Render the parts, opaque ones first, to an RGBA image of bytes.

    `extent` is left, right, bottom and top in view coordinates, and `pixels` the longer side.
    """
    left, right, bottom, top = extent
    scale = pixels / max(right - left, top - bottom)
    height, width = (max(round(scale * side), 1) for side in (top - bottom, right - left))
    to_pixels = np.array([width / (right - left), -height / (top - bottom), scale])
    image = np.zeros((height, width, 4), np.uint8)
    depth = np.full((height, width), -np.inf, np.float32)
    for part in parts:
        points = (part.mesh.points @ view.T - [left, top, 0]) * to_pixels
        lit = part.mesh.normals @ view.T @ LIGHT
        shades = AMBIENT + (1 - AMBIENT) * lit.clip(0)
        if is_marker := part.hidden or part.opacity < 1:
            shades = 1 - 0.25 * (1 - abs(lit)) ** 2  # bright, and lit from both sides
        colours = np.array(np.broadcast_to(part.colours, (len(part.mesh.quads), 3)), order="C")
        layer, layer_depth = _rasterise(points, part.mesh.quads, shades, colours, (height, width))
        if not is_marker:
            _outline(layer, layer_depth, 0.02 * pixels)
        _blend(image, depth, layer, layer_depth, float(part.opacity), float(part.hidden))
    return image


def _outline(layer: np.ndarray, depth: np.ndarray, gap: float) -> None:
    """Darken the pixels at jumps in depth, so that overlapping members can be told apart."""
    around = np.pad(depth, 1, mode="edge")
    sides = (around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:])
    layer[np.minimum.reduce(sides) < depth - gap] *= 0.55


@compiled
def _rasterise(
    points: np.ndarray, quads: np.ndarray, shades: np.ndarray, colours: np.ndarray, shape: tuple
) -> tuple[np.ndarray, np.ndarray]:
    """One part's RGB layer and its depth. Each quad is two Gouraud-shaded triangles."""
    height, width = shape
    layer, depth = np.zeros((height, width, 3), np.float32), np.full(shape, -np.inf, np.float32)
    for face in range(len(quads)):
        for half in range(2):
            a, b, c = quads[face, 0], quads[face, 1 + half], quads[face, 2 + half]
            x, y = points[a, 0], points[a, 1]
            bx, by, cx, cy = points[b, 0] - x, points[b, 1] - y, points[c, 0] - x, points[c, 1] - y
            area = bx * cy - by * cx
            if abs(area) < 1e-9:
                continue
            top, bottom = int(y + min(0.0, by, cy) + 0.49), int(y + max(0.0, by, cy) + 0.51)
            left, right = int(x + min(0.0, bx, cx) + 0.49), int(x + max(0.0, bx, cx) + 0.51)
            for row in range(max(top, 0), min(bottom, height)):
                for column in range(max(left, 0), min(right, width)):
                    dx, dy = column + 0.5 - x, row + 0.5 - y
                    v, w = (dx * cy - dy * cx) / area, (bx * dy - by * dx) / area
                    u = 1 - v - w
                    z = u * points[a, 2] + v * points[b, 2] + w * points[c, 2]
                    if min(u, v, w) > -1e-9 and z > depth[row, column]:
                        depth[row, column] = z
                        shade = u * shades[a] + v * shades[b] + w * shades[c]
                        for channel in range(3):
                            layer[row, column, channel] = min(shade * colours[face, channel], 1.0)
    return layer, depth


@compiled
def _blend(
    image: np.ndarray,
    depth: np.ndarray,
    layer: np.ndarray,
    layer_depth: np.ndarray,
    opacity: float,
    hidden: float,
) -> None:
    """Alpha-composite a layer over the image, with the opacity `hidden` where it is occluded."""
    for row, column in np.ndindex(depth.shape):
        if layer_depth[row, column] == -np.inf:
            continue
        visible = layer_depth[row, column] > depth[row, column] - 0.05  # or just touching
        alpha = opacity if visible else hidden
        if visible and opacity == 1:
            depth[row, column] = layer_depth[row, column]
        under = (1 - alpha) * image[row, column, 3] / 255
        for channel in range(3):
            over = 255 * alpha * layer[row, column, channel]
            mixed = (over + under * image[row, column, channel]) / max(alpha + under, 1e-9)
            image[row, column, channel] = int(mixed + 0.5)
        image[row, column, 3] = int(255 * (alpha + under) + 0.5)
