// Entry of the component: unpack the scene that Python sent, and hand it to a map.

// The bundle inside pydeck's wheel is a classic script, and the other modules extend its classes.
await new Promise((resolve, reject) => {
  const src = new URL("../deck.js", import.meta.url);
  document.head.append(Object.assign(document.createElement("script"), { src, onload: resolve, onerror: reject }));
});
const { LinkedMap } = await import("./map.js");

const ARRAYS = { float32: Float32Array, uint32: Uint32Array, uint8: Uint8Array };

// A WebGL context is slow to make, so the first is made while the server is still forging, and a map
// that leaves the page waits for the next one.
const maps = [new LinkedMap()];

export function mount({ data, parentElement, setTriggerValue }) {
  let map = maps.find(({ root }) => root.parentNode === parentElement) ?? maps.find(({ root }) => !root.isConnected);
  if (!map) maps.push((map = new LinkedMap()));
  if (map.root.parentNode !== parentElement) parentElement.append(map.root);
  map.onClick = (lonlat) => setTriggerValue("click", lonlat);
  if (!same(map.bytes, data)) map.show(unpack(data));
  map.bytes = data;
}

function unpack(bytes) {
  const start = 4 + new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  const arrays = new Map();
  return JSON.parse(new TextDecoder().decode(bytes.subarray(4, start)), (_, value) => {
    if (!value?.["@@array"]) return value;
    const { at, bytes: length, "@@array": type } = value;
    const place = `${at}+${length}`;
    // The copy aligns the bytes, as a typed array needs.
    if (!arrays.has(place)) arrays.set(place, new ARRAYS[type](bytes.slice(start + at, start + at + length).buffer));
    return arrays.get(place);
  });
}

function same(a, b) {
  if (a?.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}
