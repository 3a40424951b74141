// Trips as plain GL line strips, or fixes as GL points. Without a GPU, PathLayer is forty times slower.

const RESTART = 0xffffffff;
const DAY_S = 86400;
const TRAIL_S = 2400;
const UNSEEN_PX = 0.5;

const block = `layout(std140) uniform stripUniforms {
  vec4 colour;
  vec2 shift;
  vec2 scale;
  vec2 pixel;
  float size;
  float now;
} strip;`;

const uniforms = {
  name: "strip",
  vs: block,
  fs: block,
  uniformTypes: { colour: "vec4<f32>", shift: "vec2<f32>", scale: "vec2<f32>", pixel: "vec2<f32>", size: "f32", now: "f32" },
};

const vs = `#version 300 es
in vec2 xy;
#ifdef TRAILS
in float clock;
out float age;
#endif
void main() {
  vec2 position = (xy + strip.shift) * strip.scale;
#ifdef DOTS
  gl_PointSize = strip.size;
#else
  // GL lines are one pixel wide. A wider one is drawn once for each pixel of a square brush.
  int side = int(strip.size);
  position += (vec2(gl_InstanceID % side, gl_InstanceID / side) - (strip.size - 1.0) / 2.0) * strip.pixel;
#endif
#ifdef TRAILS
  age = (mod(strip.now - clock + ${DAY_S / 2}.0, ${DAY_S}.0) - ${DAY_S / 2}.0) / ${TRAIL_S}.0;
#endif
  gl_Position = vec4(position, 0.0, 1.0);
}`;

const fs = `#version 300 es
precision highp float;
#ifdef TRAILS
in float age;
#endif
out vec4 fragColor;
void main() {
  float alpha = strip.colour.a;
#ifdef DOTS
  alpha *= clamp((0.5 - length(gl_PointCoord - 0.5)) * strip.size + 0.5, 0.0, 1.0);
#endif
#ifdef TRAILS
  alpha *= step(0.0, age) * pow(clamp(1.0 - age, 0.0, 1.0), 2.0);
#endif
  fragColor = vec4(strip.colour.rgb * alpha, alpha);
}`;

export class StripLayer extends deck.Layer {
  static layerName = "StripLayer";

  initializeState() {}

  updateState({ props, oldProps }) {
    const fresh = props.xy !== oldProps.xy || (props.now == null) !== (oldProps.now == null);
    if (fresh) this.build();
    const { model, buffers } = this.state;
    if (props.frames && (fresh || props.frame !== oldProps.frame)) buffers.xy.write(this.between(props.frame));
    if (props.offsets && (fresh || props.now !== oldProps.now || props.zoom !== oldProps.zoom)) {
      const indices = this.indices();
      buffers.indices.write(indices);
      model.setVertexCount(indices.length);
    }
  }

  finalizeState(context) {
    super.finalizeState(context);
    this.release();
  }

  release() {
    this.state.model?.destroy();
    Object.values(this.state.buffers ?? {}).forEach((buffer) => buffer.destroy());
  }

  build() {
    this.release();
    const { device } = this.context;
    const { xy, offsets, clock, now, frames } = this.props;
    const fixes = xy.length / 2 / (frames ?? 1);
    const buffers = { xy: device.createBuffer({ data: xy.subarray(0, 2 * fixes) }) };
    if (now != null) buffers.clock = device.createBuffer({ data: clock });
    const attributes = { ...buffers };
    if (offsets) {
      const byteLength = 4 * (fixes + 2 * offsets.length);
      buffers.indices = device.createBuffer({ usage: luma.Buffer.INDEX, indexType: "uint32", byteLength });
    }
    const defines = { ...(offsets ? {} : { DOTS: true }), ...(now == null ? {} : { TRAILS: true }) };
    const model = new luma.Model(device, {
      ...this.getShaders({ vs, fs, defines, modules: [uniforms] }),
      topology: offsets ? "line-strip" : "point-list",
      bufferLayout: Object.keys(attributes).map((name) => ({ name, format: name === "xy" ? "float32x2" : "float32" })),
      attributes,
      indexBuffer: buffers.indices,
      vertexCount: fixes,
      isInstanced: false,
    });
    this.setState({ model, buffers });
  }

  /** The fixes of each trip to draw, with a break between trips. In playback, only the trips under way. */
  indices() {
    const { xy, offsets, clock, now, frames, zoom } = this.props;
    const tolerance = frames || now != null ? 0 : UNSEEN_PX / devicePixelRatio / 2 ** zoom;
    const indices = new Uint32Array(offsets.at(-1) + 2 * offsets.length);
    let count = 0;
    for (let trip = 0; trip + 1 < offsets.length; trip++) {
      const first = offsets[trip], end = offsets[trip + 1];
      if (now != null && (now - clock[first] + DAY_S) % DAY_S > clock[end - 1] - clock[first] + TRAIL_S) continue;
      count = appendCorners(indices, count, xy, first, end, tolerance);
      indices[count++] = RESTART;
    }
    return indices.subarray(0, count);
  }

  /** Positions part of the way from one frame to the next. A whole number gives that frame exactly. */
  between(frame) {
    const { xy, frames } = this.props;
    const length = xy.length / frames;
    const from = Math.floor(frame) * length, to = Math.ceil(frame) * length, share = frame % 1;
    const positions = new Float32Array(length);
    for (let i = 0; i < length; i++) positions[i] = xy[from + i] + share * (xy[to + i] - xy[from + i]);
    return positions;
  }

  draw() {
    const { legend, opacity, size, offsets, origin, now, fades, frame } = this.props;
    const { viewport, renderPass } = this.context;
    const { model } = this.state;
    const side = (now == null ? size : size + 1) * devicePixelRatio;
    let alpha = now == null ? opacity : Math.min(1, 6 * opacity);
    if (fades) alpha *= fades[Math.floor(frame)] * (1 - (frame % 1)) + fades[Math.ceil(frame)] * (frame % 1);
    if (alpha < 0.01 || !model.vertexCount) return;
    const brush = Math.max(1, Math.round(side));
    // The brush passes over each pixel of a line `brush` times.
    if (offsets) alpha = 1 - (1 - alpha) ** (1 / brush);
    model.isInstanced = Boolean(offsets) && brush > 1;
    model.setInstanceCount(brush * brush);
    const { width, height, scale } = viewport;
    model.shaderInputs.setProps({
      strip: {
        colour: [...[1, 3, 5].map((at) => parseInt(legend.colour.slice(at, at + 2), 16) / 255), alpha],
        shift: shiftOf(origin, viewport),
        scale: [(2 * scale) / width, (2 * scale) / height],
        pixel: [2 / width / devicePixelRatio, 2 / height / devicePixelRatio],
        size: offsets ? brush : side,
        now: now ?? 0,
      },
    });
    model.draw(renderPass);
  }
}

/** Append the fixes of a trip but those that bend it by less than `tolerance`: zoomed out, that is most. */
function appendCorners(indices, count, xy, first, end, tolerance) {
  let kept = (indices[count++] = first), area = 0;
  for (let fix = first + 1; fix < end - 1; fix++) {
    const inX = xy[2 * fix] - xy[2 * kept], inY = xy[2 * fix + 1] - xy[2 * kept + 1];
    const outX = xy[2 * fix + 2] - xy[2 * kept], outY = xy[2 * fix + 3] - xy[2 * kept + 1];
    const reach = Math.sqrt(outX * outX + outY * outY);
    // Twice the area between the path and the shortcut, which over its length is how far the two part.
    area += Math.abs(inX * outY - inY * outX);
    if (area >= tolerance * reach || Math.sqrt(inX * inX + inY * inY) > reach + tolerance) {
      kept = indices[count++] = fix;
      area = 0;
    }
  }
  indices[count++] = end - 1;
  return count;
}

/** A longitude as the copy of the world around the viewport has it, which matters at the date line. */
export const near = (lon, { longitude }) => lon + 360 * Math.round((longitude - lon) / 360);

/** From the viewport's centre to a layer's origin, in Web Mercator units. */
export function shiftOf([lon, lat], viewport) {
  const [x, y] = viewport.projectFlat([near(lon, viewport), lat]);
  return [x - viewport.center[0], y - viewport.center[1]];
}
