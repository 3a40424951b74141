// Pictures on the map: a grid of palette levels, and street tiles.

import { near } from "./strips.js";

// deck.gl makes a new texture for every new image, which is slow for one as large as a city's streets.
const KEPT_IMAGES = 10;
const images = new Map();

export function gridLayer(props, grid, camera) {
  const image = images.get(grid.digest) ?? paint(grid);
  images.delete(grid.digest);
  images.set(grid.digest, image);
  if (images.size > KEPT_IMAGES) images.delete(images.keys().next().value);
  const filter = grid.smooth ? "linear" : "nearest";
  return new deck.BitmapLayer({
    ...props,
    image,
    bounds: boundsNear(grid.bounds, camera),
    textureParameters: { minFilter: filter, magFilter: filter, mipmapFilter: grid.smooth ? "linear" : "none" },
  });
}

/** Bounds that rise from west to east even across the date line. */
export function boundsNear([west, south, east, north], camera) {
  const left = near(west, camera);
  return [left, south, left + ((east - west + 360) % 360), north];
}

function paint({ cells, levels, palette, rows, columns }) {
  const image = new ImageData(columns, rows);
  const pixels = new Uint32Array(image.data.buffer), colours = new Uint32Array(palette.buffer);
  // Empty pixels keep a colour, or smoothing would give every street a dark edge.
  pixels.fill(colours[0] & 0x00ffffff);
  cells.forEach((cell, i) => {
    pixels[(rows - 1 - Math.floor(cell / columns)) * columns + (cell % columns)] = colours[levels[i]];
  });
  return image;
}

/** A tile as grey ink on nothing, so that one set of tiles suits the light theme and the dark. */
class InkLayer extends deck.BitmapLayer {
  static layerName = "InkLayer";

  getShaders() {
    const ink = "color = vec4(0.5, 0.54, 0.6, min(0.8, 1.7 * (1.0 - dot(color.rgb, vec3(0.3, 0.59, 0.11)))));";
    return { ...super.getShaders(), inject: { "fs:DECKGL_FILTER_COLOR": ink } };
  }
}

export function tileLayer(url, onTileError) {
  return new deck.TileLayer({
    id: "tiles",
    data: url,
    maxZoom: 19,
    tileSize: 256,
    onTileError,
    renderSubLayers: ({ id, data, tile }) => new InkLayer({ id, image: data, bounds: tile.boundingBox.flat() }),
  });
}
