// One canvas, a deck.gl view for each panel, and one camera that they all share.

import { html, svg } from "./dom.js";
import { pick } from "./hover.js";
import { legend, pins, scaleBar } from "./overlay.js";
import { Player } from "./player.js";
import { boundsNear, gridLayer, tileLayer } from "./rasters.js";
import { StripLayer } from "./strips.js";

// Kept outside any one map, so that they carry from page to page.
const cameras = new Map(); // by the bounds that the map opened on, once the visitor has moved
const switches = new Map(); // by layer label
let linked = cameraInAddress();

export class LinkedMap {
  constructor() {
    const button = (text, title, onclick) => html("button", { title, "aria-label": title, onclick }, text);
    const zoom = (by) => () => this.move({ ...this.camera(), zoom: this.camera().zoom + by });
    const canvas = html("canvas", {});
    this.panels = html("div", { class: "panels" });
    this.tooltip = html("div", { class: "tooltip", role: "tooltip", hidden: "" });
    this.ruler = html("div", { class: "ruler" });
    this.credit = html("div", { class: "credit" });
    this.legend = html("div", { class: "legend" });
    this.player = new Player(() => this.render());
    const buttons = html("div", { class: "buttons" },
      button("+", "Zoom in", zoom(1)), button("−", "Zoom out", zoom(-1)), button("⌂", "Reset the view", () => this.move(null)));
    this.stage = html("div", { class: "stage" }, canvas, this.panels, buttons, this.ruler, this.tooltip);
    const foot = html("div", { class: "foot" }, this.legend, this.credit);
    // A change of theme changes the text colour, whose brief transition tells us.
    const ontransitionend = ({ target }) => target === this.root && this.render();
    this.root = html("div", { class: "trajforge-map", ontransitionend }, this.stage, this.player.root, foot);

    canvas.onpointermove = (event) => this.hover(event.buttons ? null : event);
    canvas.onpointerleave = () => this.hover(null);
    this.deck = new deck.Deck({
      canvas,
      _pickable: false,
      // Without a GPU, antialiasing doubles the time of every frame.
      deviceProps: { webgl: { antialias: hasGpu(), depth: false } },
      // While the canvas is resized for a new scene, deck.gl would draw the old one once more.
      layerFilter: ({ layer, viewport }) => this.handed === this.scenes && (layer.props.panels?.includes(Number(viewport.id)) ?? true),
      getCursor: ({ isDragging }) => (isDragging ? "grabbing" : this.scene?.clickable ? "crosshair" : "grab"),
      // deck.gl also reports a view that it has merely checked, which must not count as the visitor's.
      onViewStateChange: ({ viewState, interactionState: { isPanning, isZooming } }) => {
        if (isPanning || isZooming) this.move(viewState);
      },
      onAfterRender: () => this.drawn(),
      onError: (error) => this.fail(error),
    });
    canvas.onpointerdown = (down) => {
      canvas.onpointerup = (up) => Math.hypot(up.x - down.x, up.y - down.y) < 4 && this.click(up);
    };
    new ResizeObserver(() => this.render()).observe(this.stage);
  }

  show(scene) {
    this.scene = scene;
    this.scenes = (this.scenes ?? 0) + 1;
    this.tilesFailed = false;
    this.root.dataset.key = scene.key;
    this.root.style.height = scene.height;
    this.panels.style.gridTemplateColumns = `repeat(${scene.columns}, 1fr)`;
    this.panels.replaceChildren(...scene.panels.map(({ title }) =>
      html("div", {}, svg("svg", {}, svg("g", { class: "pins" }), svg("polyline", {})), html("b", {}, title))));
    this.legend.replaceChildren(...legend(scene, isShown, (label, shown) => {
      switches.set(label, shown);
      this.render();
    }));
    if (linked) cameras.set(String(scene.bounds), linked);
    linked = null;
    writeAddress(cameras.get(String(scene.bounds)));
    this.player.load(scene.playback);
    this.hover(null);
    this.render();
  }

  /** Pixel rectangles of the panels. */
  frames() {
    const { panels, columns } = this.scene;
    const width = Math.floor(this.stage.clientWidth / columns);
    const height = Math.floor(this.stage.clientHeight / Math.ceil(panels.length / columns));
    return panels.map((_, i) => ({ x: (i % columns) * width, y: Math.floor(i / columns) * height, width, height }));
  }

  camera() {
    const moved = cameras.get(String(this.scene.bounds));
    if (moved) return moved;
    const [west, south, east, north] = boundsNear(this.scene.bounds, { longitude: 0 });
    const fitted = new deck.WebMercatorViewport(this.frames()[0]).fitBounds([[west, south], [east, north]], { padding: 8, maxZoom: 17 });
    // The city's outskirts may be cut off a little, rather than leave half of a narrow panel empty.
    const [[left, top], [right, bottom]] = [[west, north], [east, south]].map((corner) => fitted.project(corner));
    const room = Math.max(fitted.width / (right - left), fitted.height / (bottom - top));
    const closer = this.scene.loose ? Math.min(0.5, Math.log2(room) / 2) : 0;
    return { longitude: fitted.longitude, latitude: fitted.latitude, zoom: fitted.zoom + closer };
  }

  viewport() {
    const { width, height } = this.frames()[0];
    return new deck.WebMercatorViewport({ ...this.camera(), width, height });
  }

  move(view) {
    const camera = view && { longitude: view.longitude, latitude: view.latitude, zoom: Math.max(3, Math.min(19, view.zoom)) };
    cameras.set(String(this.scene.bounds), camera);
    clearTimeout(this.addressTimer);
    this.addressTimer = setTimeout(writeAddress, 300, camera);
    this.hover(null);
    this.render();
  }

  render() {
    if (!this.scene || this.stage.clientWidth < 20 * this.scene.columns) return;
    // deck.gl learns its canvas's size a frame late, and would draw a stretched corner until then.
    cancelAnimationFrame(this.retry);
    if (!this.sized()) return void (this.retry = requestAnimationFrame(() => this.render()));
    const { panels, tiles, credit } = this.scene;
    const camera = this.camera(), viewport = this.viewport();
    const dark = Number(getComputedStyle(this.root).color.match(/\d+/g)[1]) > 128;
    // On a dark ground lines add their light, so that busy streets glow. Opaque markers paint over them.
    const blending = ({ opacity }) => ({
      depthCompare: "always",
      blend: true,
      blendColorOperation: "add",
      blendAlphaOperation: "add",
      blendAlphaSrcFactor: "one",
      blendAlphaDstFactor: "one-minus-src-alpha",
      blendColorSrcFactor: "one",
      blendColorDstFactor: dark && opacity < 1 ? "one-minus-src" : "one-minus-src-alpha",
    });
    const grids = new Map(), strips = [], zoom = Math.ceil(camera.zoom);
    panels.forEach(({ layers }, panel) => layers.forEach((layer, i) => {
      if (!isShown(layer.legend) || layer.xy?.length === 0) return;
      if (layer.xy) {
        strips.push(new StripLayer({ ...layer, ...this.player.moment(layer), id: `${panel}/${i}`, panels: [panel], parameters: blending(layer), zoom }));
        return;
      }
      // A grid that several panels show is one layer. Grids lie under all lines and dots.
      const id = `grid ${layer.digest}`;
      if (!grids.has(id)) grids.set(id, gridLayer({ id, panels: [] }, layer, camera));
      grids.get(id).props.panels.push(panel);
    }));
    const layers = [...grids.values(), ...strips];
    if (tiles) layers.unshift(tileLayer(tiles, () => this.tilesFailed || ((this.tilesFailed = true), this.render())));
    const controller = { dragRotate: false, touchRotate: false, keyboard: false, doubleClickZoom: false };
    const views = this.frames().map((frame, i) => new deck.MapView({ id: String(i), ...frame, controller }));
    this.deck.setProps({ views, layers, viewState: camera });
    this.handed = this.scenes;

    for (const group of this.panels.querySelectorAll(".pins")) group.replaceChildren(...pins(this.scene.pins, viewport));
    scaleBar(this.ruler, viewport);
    const streets = this.tilesFailed ? "Street tiles could not be fetched" : "Tiles © OpenStreetMap contributors";
    this.credit.textContent = [credit, tiles && streets].filter(Boolean).join(" · ");
    this.root.dataset.camera = JSON.stringify(camera);
  }

  sized() {
    const { device, width, height } = this.deck;
    const off = Math.abs(width - this.stage.clientWidth) + Math.abs(height - this.stage.clientHeight);
    return device?.getDefaultCanvasContext().isInitialized && off <= 2;
  }

  /** Stamp the moment that a new scene is first drawn, for tests and benchmarks. */
  drawn() {
    if (this.stamped === this.handed) return;
    this.stamped = this.handed;
    this.root.dataset.drawn = performance.now();
  }

  /** The panel under a pointer event, and the pixel within it. */
  locate({ offsetX, offsetY }) {
    const frames = this.frames();
    const panel = frames.findLastIndex(({ x, y }) => x <= offsetX && y <= offsetY);
    return panel < 0 ? [0, 0, 0] : [panel, offsetX - frames[panel].x, offsetY - frames[panel].y];
  }

  click(event) {
    if (!this.scene.clickable) return;
    const [lon, lat] = this.viewport().unproject(this.locate(event).slice(1));
    this.onClick([lon - 360 * Math.round(lon / 360), lat]);
  }

  hover(event) {
    const [panel, x, y] = event ? this.locate(event) : [];
    const layers = event && !this.scene.playback && this.scene.panels[panel].layers.filter((layer) => isShown(layer.legend));
    const hit = layers && pick(layers, this.viewport(), x, y);
    // The outline goes on every panel, to show the same place in each.
    for (const line of this.panels.querySelectorAll("polyline")) line.setAttribute("points", hit ? hit.outline.map(([x, y]) => `${x},${y}`).join(" ") : "");
    this.tooltip.hidden = !hit;
    if (!hit) return;
    this.tooltip.replaceChildren(html("b", {}, hit.title), ...hit.lines.flat().map((text) => html("span", {}, text)));
    const beside = (at, size, room) => `${at + 14 + size < room ? at + 14 : at - 14 - size}px`;
    this.tooltip.style.left = beside(event.offsetX, this.tooltip.offsetWidth, this.stage.clientWidth);
    this.tooltip.style.top = beside(event.offsetY, this.tooltip.offsetHeight, this.stage.clientHeight);
  }

  fail(error) {
    console.error(error);
    if (!this.deck?.device) this.stage.replaceChildren(html("p", {}, "The map needs WebGL 2, which is off in this browser."));
  }
}

function hasGpu() {
  const gl = new OffscreenCanvas(1, 1).getContext("webgl2");
  const renderer = gl?.getParameter(gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
  gl?.getExtension("WEBGL_lose_context")?.loseContext();
  return !/swiftshader|llvmpipe|basic render/i.test(renderer);
}

const isShown = ({ label, visible }) => switches.get(label) ?? visible;

// The camera is in the address as #zoom/latitude/longitude, a part that never goes to the server.
function cameraInAddress() {
  const [zoom, latitude, longitude] = location.hash.slice(1).split("/").map(Number);
  return zoom >= 3 && zoom <= 19 && Math.abs(latitude) < 85 && Math.abs(longitude) <= 360 ? { zoom, latitude, longitude } : null;
}

function writeAddress(camera) {
  const hash = camera ? `#${camera.zoom.toFixed(2)}/${camera.latitude.toFixed(5)}/${camera.longitude.toFixed(5)}` : "";
  history.replaceState(history.state, "", location.pathname + location.search + hash);
}
