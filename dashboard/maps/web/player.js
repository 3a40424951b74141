// The bar under the map: play, pause, scrub and speed, over a curve with a marker.

import { html, svg } from "./dom.js";
import { clock } from "./hover.js";

const SPEEDS = [0.25, 0.5, 1, 2, 4];
const DAY_PLAYS_S = 90;
const FILM_PLAYS_S = 7;

export class Player {
  constructor(onMove) {
    this.onMove = onMove;
    this.button = html("button", { onclick: () => this.play(!this.playing) });
    this.slider = html("input", { type: "range", min: 0, "aria-label": "Position", oninput: () => this.scrub() });
    this.speed = html("select", { "aria-label": "Speed" }, ...SPEEDS.map((value) => html("option", { value }, `${value}×`)));
    this.speed.value = 1;
    this.caption = html("output", {});
    this.curve = svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
    this.marker = html("i", { class: "marker" });
    this.title = html("small", {});
    const track = html("div", { class: "track" }, this.title, html("div", { class: "curve" }, this.curve, this.marker), this.slider);
    this.root = html("div", { class: "player" }, this.button, this.caption, track, this.speed);
  }

  /** Start over with a new playback, or with none. */
  load(playback) {
    this.playback = playback;
    this.root.hidden = !playback;
    if (!playback) return this.play(false);
    const { of, curve, curve_title } = playback;
    this.end = of === "day" ? 24 : curve.length - 1;
    Object.assign(this.slider, { max: this.end, step: of === "day" ? 1 / 60 : "any" });
    const top = Math.max(...curve) || 1;
    const points = curve.map((value, i) => `${i / (curve.length - 1)},${1 - value / top}`);
    this.curve.replaceChildren(svg("polygon", { points: `0,1 ${points.join(" ")} 1,1` }));
    this.title.textContent = curve_title;
    // A day opens at its busiest, so that there is something to see.
    this.place(of === "day" ? (24 * curve.indexOf(top)) / (curve.length - 1) : 0);
    this.play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
  }

  play(playing) {
    this.playing = playing;
    this.button.textContent = playing ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    if (!playing) return;
    if (this.position >= this.end) this.place(0);
    let before = null;
    const tick = (now) => {
      if (!this.root.isConnected) return this.play(false);
      const day = this.playback.of === "day";
      const elapsed_s = Math.min(0.25, (now - (before ?? now)) / 1000);
      const next = this.position + (elapsed_s * this.speed.value * this.end) / (day ? DAY_PLAYS_S : FILM_PLAYS_S);
      before = now;
      this.place(day ? next % 24 : Math.min(next, this.end));
      this.onMove();
      if (this.position >= this.end) this.play(false);
      else this.request = requestAnimationFrame(tick);
    };
    this.request = requestAnimationFrame(tick);
  }

  /** Scrubbing a film stops on whole frames, which are the sampler's own states. */
  scrub() {
    this.play(false);
    const value = this.slider.valueAsNumber;
    const nudged = Math.abs(value - this.position) < 0.5 && this.slider.matches(":focus-visible:not(:active)");
    const whole = nudged ? (value > this.position ? Math.ceil : Math.floor)(value) : Math.round(value);
    this.place(this.playback.of === "day" ? value : whole);
    this.onMove();
  }

  place(position) {
    const { of, captions } = this.playback;
    this.position = this.slider.value = position;
    this.marker.style.left = `${(100 * position) / this.end}%`;
    this.caption.textContent = of === "day" ? clock(position) : captions[Math.round(position)];
  }

  /** The props that put a layer at this moment. */
  moment({ clock: times, frames }) {
    if (frames) return { frame: Math.min(frames - 1, this.playback ? this.position : Infinity) };
    return times && this.playback?.of === "day" ? { now: this.position * 3600 } : {};
  }
}
