// Shows the scenes of turning.py on canvases, by a depth buffer like that of rendering.py.
function showScenes(root, scenes) {
  const LIGHT = [-0.35, 0.6, 0.72], AMBIENT = 0.45, MAX_SHIFT = 0.35, SMOOTHING_PASSES = 3;
  const AXES = [0, 1, 2], WIDTH = 840, HEIGHT = 700;
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const bit = (bits, at) => (bits[at >> 3] >> (at & 7)) & 1;
  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const minus = (a, b) => AXES.map((i) => a[i] - b[i]);
  const total = (vectors) => AXES.map((i) => vectors.reduce((sum, v) => sum + v[i], 0));
  const unit = (v) => v.map((part) => part / (Math.hypot(...v) || 1));

  function normalOf([a, b, c, d]) {
    const u = minus(c.at, a.at), v = minus(d.at, b.at);
    return unit(AXES.map((i) => u[(i + 1) % 3] * v[(i + 2) % 3] - u[(i + 2) % 3] * v[(i + 1) % 3]));
  }

  function flatFace(corners, colour) {
    const normal = normalOf(corners);
    return { corners: corners.map(({ at }) => ({ at, normal })), colour };
  }

  // The faces between material and void, smoothed except on the domain's rim and solid regions.
  function skin({ size, solid, colours }, text) {
    const bits = bytes(text), kept = bytes(solid), nodes = new Map(), faces = [];
    const index = ([x, y, z]) => (x * size[1] + y) * size[2] + z;
    const node = (at) => {
      const key = (at[0] * (size[1] + 1) + at[1]) * (size[2] + 1) + at[2];
      if (!nodes.has(key)) nodes.set(key, { start: at, at, faces: [] });
      return nodes.get(key);
    };
    for (let n = 0; n < size[0] * size[1] * size[2]; n++) {
      if (!bit(bits, n)) continue;
      const cell = [Math.floor(n / size[2] / size[1]), Math.floor(n / size[2]) % size[1], n % size[2]];
      for (const axis of AXES) for (const side of [0, 1]) {
        const next = [...cell];
        next[axis] += 2 * side - 1;
        const rim = next[axis] < 0 || next[axis] === size[axis], sharp = bit(kept, n);
        if (!rim && bit(bits, index(next))) continue;
        const corners = [[side, 0, 0], [side, 1, 0], [side, 1, 1], [side, 0, 1]].map(
          (step) => node(AXES.map((i) => cell[i] + step[(i + 3 - axis) % 3])));
        const face = { corners: side ? corners : corners.reverse(), colour: colours[sharp], flat: rim || sharp };
        for (const corner of corners) {
          corner.pinned ||= sharp;
          if (!face.flat) corner.faces.push(face);
        }
        faces.push(face);
      }
    }
    const curved = [...nodes.values()].filter((corner) => corner.faces.length);
    for (let pass = 0; pass < SMOOTHING_PASSES; pass++) {
      for (const face of faces) face.sum = total(face.corners.map(({ at }) => at));
      for (const corner of curved) {
        corner.at = total(corner.faces.map(({ sum }) => sum)).map((sum, i) => {
          const start = corner.start[i], limit = corner.pinned || start % size[i] === 0 ? 0 : MAX_SHIFT;
          return Math.min(Math.max(sum / 4 / corner.faces.length, start - limit), start + limit);
        });
      }
    }
    for (const pass of [0, 1]) {
      for (const face of faces.filter(({ flat }) => !flat)) {
        face.normal = pass ? total(face.corners.map(({ normal }) => normal)) : normalOf(face.corners);
      }
      for (const corner of curved) corner.normal = unit(total(corner.faces.map(({ normal }) => normal)));
    }
    return { faces: faces.map((f) => (f.flat ? flatFace(f.corners, f.colour) : f)), opacity: 1, hidden: 0 };
  }

  function mark(scene, { corners, colour, opacity, hidden }) {
    const steps = new Int16Array(bytes(corners).buffer), faces = [];
    for (let n = 0; n < steps.length; n += 12) {
      const places = [0, 3, 6, 9].map((k) => ({ at: AXES.map((i) => steps[n + k + i] * scene.unit) }));
      faces.push(flatFace(places, colour));
    }
    return { faces, opacity, hidden };
  }

  function fill(a, b, c, colour, { width, height, layer, layerDepth }) {
    const bx = b.x - a.x, by = b.y - a.y, cx = c.x - a.x, cy = c.y - a.y, area = bx * cy - by * cx;
    if (Math.abs(area) < 1e-9) return;
    const left = Math.max(Math.ceil(Math.min(a.x, b.x, c.x)), 0), right = Math.min(Math.max(a.x, b.x, c.x), width - 1);
    const top = Math.max(Math.ceil(Math.min(a.y, b.y, c.y)), 0), bottom = Math.min(Math.max(a.y, b.y, c.y), height - 1);
    for (let y = top; y <= bottom; y++) for (let x = left; x <= right; x++) {
      const v = ((x - a.x) * cy - (y - a.y) * cx) / area, w = (bx * (y - a.y) - by * (x - a.x)) / area;
      const u = 1 - v - w, z = u * a.z + v * b.z + w * c.z, n = y * width + x;
      if (u < -1e-9 || v < -1e-9 || w < -1e-9 || z <= layerDepth[n]) continue;
      layerDepth[n] = z;
      const shade = 255 * (u * a.shade + v * b.shade + w * c.shade);
      for (let i = 0; i < 3; i++) layer[4 * n + i] = shade * colour[i];
    }
  }

  function draw(canvas, parts) {
    const { width, height } = canvas, pen = canvas.getContext("2d"), [turn, tilt] = angles;
    const right = [Math.cos(turn), 0, -Math.sin(turn)];
    const up = [-Math.sin(tilt) * Math.sin(turn), Math.cos(tilt), -Math.sin(tilt) * Math.cos(turn)];
    const towards = [Math.cos(tilt) * Math.sin(turn), Math.sin(tilt), Math.cos(tilt) * Math.cos(turn)];
    const light = AXES.map((i) => dot(LIGHT, [right[i], up[i], towards[i]]));
    const centre = scene.size.map((side) => side / 2), scale = (0.85 * height) / Math.hypot(...scene.size);
    const x0 = width / 2 - scale * dot(centre, right), y0 = height / 2 + scale * dot(centre, up);
    const place = (at) => [x0 + scale * dot(at, right), y0 - scale * dot(at, up)];

    const image = pen.createImageData(width, height), pixels = image.data.fill(255);
    const depth = new Float32Array(width * height).fill(-Infinity);
    const layerDepth = depth.slice(), layer = pixels.slice();
    const buffers = { width, height, layer, layerDepth };
    for (const { faces, opacity, hidden } of parts) {
      layerDepth.fill(-Infinity);
      for (const { corners, colour } of faces) {
        for (const corner of corners) {
          const lit = dot(corner.normal, light);
          corner.x = x0 + scale * dot(corner.at, right);
          corner.y = y0 - scale * dot(corner.at, up);
          corner.z = scale * dot(corner.at, towards);
          corner.shade = hidden || opacity < 1 ? 1 - 0.25 * (1 - Math.abs(lit)) ** 2 : AMBIENT + (1 - AMBIENT) * Math.max(lit, 0);
        }
        fill(corners[0], corners[1], corners[2], colour, buffers);
        fill(corners[0], corners[2], corners[3], colour, buffers);
      }
      for (let n = 0; n < layerDepth.length; n++) {
        if (layerDepth[n] === -Infinity) continue;
        const share = layerDepth[n] > depth[n] - 0.2 ? opacity : hidden;
        if (share === 1) depth[n] = layerDepth[n];
        for (let i = 4 * n; i < 4 * n + 3; i++) pixels[i] += share * (layer[i] - pixels[i]);
      }
    }

    // The domain's edges, dot by dot so that material hides them.
    for (const axis of AXES) for (const k of [0, 1, 2, 3]) {
      const at = AXES.map((i) => scene.size[i] * [0, k & 1, k >> 1][(i + 3 - axis) % 3]);
      for (; at[axis] <= scene.size[axis]; at[axis] += 1 / scale) {
        const [x, y] = place(at), n = Math.round(y) * width + Math.round(x);
        if (scale * dot(at, towards) > depth[n] - 2) pixels.fill(170, 4 * n, 4 * n + 3);
      }
    }
    pen.putImageData(image, 0, 0);

    const [x, y, arm] = [0.12 * height, 0.88 * height, 0.07 * height];
    Object.assign(pen, { font: `${height / 30}px sans-serif`, textAlign: "center", textBaseline: "middle" });
    pen.fillStyle = pen.strokeStyle = "#555";
    pen.beginPath();
    for (const axis of AXES) {
      pen.moveTo(x, y);
      pen.lineTo(x + arm * right[axis], y - arm * up[axis]);
      pen.fillText("xyz"[axis], x + 1.3 * arm * right[axis], y - 1.3 * arm * up[axis]);
    }
    pen.stroke();
  }

  const menu = root.querySelector("select"), figures = [...root.querySelectorAll("figure")];
  let scene, panels, resting, waiting = false, angles = [...scenes[0].angles];

  // Half the resolution during a drag, to stay responsive.
  function redraw(fineness) {
    waiting = false;
    clearTimeout(resting);
    figures.forEach((figure, n) => {
      const size = { width: WIDTH * fineness, height: HEIGHT * fineness };
      draw(Object.assign(figure.querySelector("canvas"), size), panels[n]);
    });
    if (fineness < 1) resting = setTimeout(redraw, 250, 1);
  }

  function turnBy(across, down) {
    angles = [angles[0] - across, Math.min(Math.max(angles[1] + down, -Math.PI / 2), Math.PI / 2)];
    if (!waiting) requestAnimationFrame(() => redraw(0.5));
    waiting = true;
  }

  function choose() {
    scene = scenes[menu.selectedIndex];
    const marks = scene.marks.map((part) => mark(scene, part));
    panels = scene.designs.map(({ bits }) => [skin(scene, bits), ...marks]);
    figures.forEach((figure, n) => (figure.querySelector("figcaption").textContent = scene.designs[n].title));
    redraw(1);
  }

  for (const canvas of root.querySelectorAll("canvas")) {
    let last;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      last = event;
    };
    canvas.onpointerup = canvas.onpointercancel = () => (last = undefined);
    canvas.onpointermove = (event) => {
      if (last?.pointerId !== event.pointerId) return;
      turnBy((event.clientX - last.clientX) / 120, (event.clientY - last.clientY) / 120);
      last = event;
    };
    canvas.onkeydown = (event) => {
      const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      if (!step) return;
      event.preventDefault();
      turnBy(step[0] / 8, step[1] / 8);
    };
  }
  menu.onchange = choose;
  root.hidden = false;
  choose();
}
