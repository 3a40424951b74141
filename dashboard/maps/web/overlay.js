// What is drawn over the canvas as ordinary elements: the legend, pins and the scale bar.

import { html, svg } from "./dom.js";
import { near } from "./strips.js";

/** A switch for each labelled layer, and the colour bars. */
export function legend({ panels, scales }, isShown, onSwitch) {
  const entries = new Map(panels.flatMap(({ layers }) => layers.map(({ legend }) => [legend.label, legend])));
  entries.delete("");
  const switches = [...entries.values()].sort((a, b) => b.visible - a.visible).map((entry) => {
    const box = html("input", { type: "checkbox", onchange: () => onSwitch(entry.label, box.checked) });
    box.checked = isShown(entry);
    box.style.accentColor = entry.colour;
    return html("label", {}, box, entry.label);
  });
  return [...switches, ...scales.map(colourBar)];
}

function colourBar({ title, palette, ticks }) {
  const canvas = html("canvas", { width: 256, height: 1 });
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(palette), 256), 0, 0);
  const labels = html("div", {}, ...ticks.map((tick) => html("span", {}, tick)));
  return html("div", { class: "scale" }, title, html("div", {}, canvas, labels));
}

export function pins(list, viewport) {
  return list.flatMap(({ area, text }) => {
    const [cx, cy] = viewport.project([near(area.lon, viewport), area.lat]);
    const r = area.radius_m / viewport.metersPerPixel;
    return [svg("circle", { cx, cy, r }), svg("text", { x: cx, y: cy - r - 6 }, text)];
  });
}

export function scaleBar(element, { metersPerPixel }) {
  const power = 10 ** Math.floor(Math.log10(90 * metersPerPixel));
  const length_m = power * [5, 2, 1].find((factor) => factor * power <= 90 * metersPerPixel);
  element.style.width = `${length_m / metersPerPixel}px`;
  element.textContent = length_m < 1000 ? `${length_m} m` : `${length_m / 1000} km`;
}
