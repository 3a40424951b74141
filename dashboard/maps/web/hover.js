// What lies under the pointer. A scan of the arrays is quicker than GPU picking, which draws everything again.

import { boundsNear } from "./rasters.js";
import { shiftOf } from "./strips.js";

const REACH_PX = 6;

/** `{lines, outline}` for the top layer that has something to say at pixel (x, y), or null. */
export function pick(layers, viewport, x, y) {
  for (const layer of layers.toReversed()) {
    if (!layer.facts.length) continue;
    const hit = (layer.levels ? cellAt : stripAt)(layer, viewport, x, y);
    if (!hit) continue;
    const facts = layer.facts.filter(({ values }) => !Number.isNaN(values[hit.index]));
    if (facts.length) return { title: layer.legend.label, lines: facts.map((fact) => line(fact, hit.index)), outline: hit.outline };
  }
  return null;
}

export function clock(hours) {
  const minutes = Math.floor(hours * 60 + 1e-3) % 1440;
  return [Math.floor(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, "0")).join(":");
}

function line({ label, values, unit, digits }, index) {
  if (unit === "clock") return [label, clock(values[index])];
  return [label, values[index].toFixed(digits) + (unit === "%" ? unit : ` ${unit}`)];
}

function cellAt({ rows, columns, bounds }, viewport, x, y) {
  const [west, south, east, north] = boundsNear(bounds, viewport);
  const width = (east - west) / columns, height = (north - south) / rows;
  const [lon, lat] = viewport.unproject([x, y]);
  const column = Math.floor((lon - west) / width), row = Math.floor((lat - south) / height);
  if (column < 0 || column >= columns || row < 0 || row >= rows) return null;
  const corners = [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]];
  const outline = corners.map(([i, j]) => viewport.project([west + (column + i) * width, south + (row + j) * height]));
  return { index: row * columns + column, outline };
}

function stripAt({ xy, offsets, origin }, viewport, x, y) {
  const { scale, width, height } = viewport;
  const [shiftX, shiftY] = shiftOf(origin, viewport);
  const atX = (x - width / 2) / scale - shiftX, atY = (height / 2 - y) / scale - shiftY;
  // A dot is a trip of one fix.
  const count = offsets ? offsets.length - 1 : xy.length / 2;
  const start = (trip) => (offsets ? offsets[trip] : trip);
  let index = -1, least = (REACH_PX / scale) ** 2;
  for (let trip = 0; trip < count; trip++) {
    const last = start(trip + 1) - 1;
    for (let fix = start(trip); fix <= last; fix++) {
      const next = Math.min(fix + 1, last);
      const toX = atX - xy[2 * fix], toY = atY - xy[2 * fix + 1];
      const alongX = xy[2 * next] - xy[2 * fix], alongY = xy[2 * next + 1] - xy[2 * fix + 1];
      const share = Math.max(0, Math.min(1, (toX * alongX + toY * alongY) / (alongX * alongX + alongY * alongY || 1)));
      const squared = (toX - share * alongX) ** 2 + (toY - share * alongY) ** 2;
      if (squared < least) [least, index] = [squared, trip];
    }
  }
  if (index < 0) return null;
  const outline = [];
  for (let fix = start(index); fix < start(index + 1); fix++) {
    outline.push([width / 2 + (xy[2 * fix] + shiftX) * scale, height / 2 - (xy[2 * fix + 1] + shiftY) * scale]);
  }
  return { index, outline: [outline[0], ...outline] };
}
