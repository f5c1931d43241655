/** The charts on the one time axis. */

import { AXIS_WIDTH, axis, chart, colour, inFrame, line, overlay } from "pad/charts";
import { levels } from "pad/choices";
import { steer, steerFromOverview } from "pad/navigation";
import { arrays, element, samples, scene, timeLabel } from "pad/scene";

/** @typedef {import("pad/charts").Plot} Plot */
/** @typedef {import("pad/choices").Choice} Choice */

const RANGE_DB = 80, PICTURE_DB = 60, COLUMNS = 1500, DOTTED_SAMPLES = 120;
const LEVEL_COLOURS = ["envelope", "slp", "hilbert", "carrier"];
const PEAK_DB = 20 * Math.log10(scene.peak);

/** @param {number} sample */
const seconds = (sample) => scene.start_s + sample / scene.rate;
/** @param {number} share Of the peak. */
const decibels = (share) => PEAK_DB + Math.max(20 * Math.log10(Math.abs(share)), -RANGE_DB - 1);

/** Whole samples to a column, on a fixed grid, so that the picture does not shimmer as it moves. */
class Columns {
  /** @param {number} first @param {number} last */
  constructor(first, last) {
    this.size = Math.max(Math.ceil((last - first) / COLUMNS), 1);
    const origin = Math.floor(first / this.size), end = Math.min(Math.ceil(last / this.size), Math.floor((samples.length - 1) / this.size));
    this.starts = Array.from({ length: end - origin + 1 }, (_, k) => (origin + k) * this.size);
    this.times = this.starts.map((start) => seconds(start + (this.size - 1) / 2));
  }

  /** The greatest value in each, or with a `sign` of −1 the least. @param {Float32Array} values */
  extreme(values, sign = 1) {
    return this.starts.map((start) => {
      let most = -Infinity;
      for (let i = start, end = Math.min(start + this.size, values.length); i < end; i++) most = Math.max(most, sign * values[i]);
      return sign * most;
    });
  }
}

/** @param {string} name @returns {import("uplot").Series[]} */
const outline = (name) => [{ ...line(name, 1), points: { show: (plot) => plot.data[0].length < DOTTED_SAMPLES, fill: colour(name) } }, line(name, 1)];

export class Timeline {
  /** @param {import("pad/navigation").View} view @param {Choice} choice */
  constructor(view, choice) {
    this.view = view;
    this.choice = choice;
    this.wave = this.#timed("wave", 250, {
      series: [{}, ...outline("sound"), line("envelope", 0), line("envelope", 0), line("hilbert", 1), line("slp"), line("envelope", 2)],
      bands: [{ series: [1, 2], fill: colour("sound") }, { series: [3, 4], fill: colour("envelope", "55") }],
      hooks: { drawAxes: [(plot) => this.#drawMarks(plot)] },
    });
    this.carrier = this.#timed("carrier", 140, { series: [{}, ...outline("carrier")], bands: [{ series: [1, 2], fill: colour("carrier") }] });
    this.levels = scene.cascade && this.#timed("cascade", 150, { series: [{}, ...levels.map((_, k) => line(LEVEL_COLOURS[k]))] });
    this.bands = scene.bands && this.#picture(scene.bands);
    scene.cascade?.forEach((level, k) => {
      const key = Object.assign(document.createElement("span"), { className: `key ${LEVEL_COLOURS[k]}` });
      key.append(`level ${k + 2} (${timeLabel(level.seconds)})`);
      element("cascade").firstElementChild?.append(k ? ", " : ": ", key);
    });
    this.plots = [this.wave, this.carrier, this.levels, this.bands].filter((plot) => !!plot);
    this.playheads = this.plots.map((plot) => overlay(plot, "playhead"));
    this.window = this.#overview();
    this.showPlayhead(null);
  }

  draw() {
    const { view, choice } = this, columns = new Columns(view.first, view.last);
    const unit = choice.decibels ? decibels : (/** @type {number} */ share) => share * scene.peak;
    /** @param {Float32Array | null} values */
    const curve = (values, sign = 1) => (values ? columns.extreme(values, sign).map(unit) : columns.times.map(() => null));
    const highs = columns.extreme(samples), lows = columns.extreme(samples, -1);
    const sizes = highs.map((high, k) => Math.max(high, -lows[k]));
    const sound = choice.decibels ? [sizes, columns.size > 1 ? sizes.map(() => 0) : sizes] : [highs, lows];
    const top = 1.08 * scene.peak * Math.max(...sizes, ...columns.extreme(choice.envelope), 10 ** (-RANGE_DB / 20));
    const curves = [curve(choice.upper), curve(choice.lower, -1), curve(choice.hilbert), curve(choice.slp), curve(choice.envelope)];
    const range = choice.decibels ? [PEAK_DB - RANGE_DB, PEAK_DB + 3] : [-top, top];
    this.#fill(this.wave, [columns.times, ...sound.map((side) => side.map(unit)), ...curves], range);

    const carrier = [columns.extreme(choice.carrier), columns.extreme(choice.carrier, -1)];
    const reach = 1.05 * Math.max(3, ...carrier.flat().map(Math.abs));
    this.#fill(this.carrier, [columns.times, ...carrier], [-reach, reach]);
    // The slowest level has the sound's unit, and is drawn against the peak. The others have none.
    const logs = levels.map((level) => columns.extreme(level).map((share) => 20 * Math.log10(share)));
    if (this.levels) this.#fill(this.levels, [columns.times, ...logs], [-50, 20]);
    if (this.bands) this.#fill(this.bands, [columns.times], [0, scene.bands?.centres_hz.length ?? 1]);
    const end = Math.max(samples.length - 1, 1);
    Object.assign(this.window.style, { left: `${(100 * view.first) / end}%`, width: `${(100 * view.width) / end}%` });
    this.#readOut(null);
  }

  /** @param {number | null} sample */
  showPlayhead(sample) {
    const share = sample === null ? -1 : (sample - this.view.first) / this.view.width;
    for (const head of this.playheads) Object.assign(head, { hidden: share < 0 || share > 1 }).style.left = `${100 * share}%`;
  }

  /** @param {Plot} plot @param {(number | null)[][]} data @param {number[]} range */
  #fill(plot, data, [min, max]) {
    plot.batch(() => {
      plot.setData(/** @type {import("uplot").AlignedData} */ (data), false);
      plot.setScale("x", { min: seconds(this.view.first), max: seconds(this.view.last) });
      plot.setScale("y", { min, max });
    });
  }

  /** @param {string} id @param {number} height @param {Omit<import("uplot").Options, "width" | "height">} options */
  #timed(id, height, options, upright = axis({ size: AXIS_WIDTH })) {
    /** @type {import("uplot").Axis.Values} */
    const values = (_, ticks) => ticks.map((tick) => `${+tick.toFixed(7)} s`);
    const scales = { x: { time: false, auto: false }, y: { auto: false } };
    const axes = [axis({ size: 22, space: 90, values }), upright];
    const plot = chart(element(id), height, { scales, axes, cursor: { sync: { key: "time" } }, ...options });
    plot.root.classList.add("timed");
    steer(this.view, plot.over, id === "wave" || id === "carrier");
    plot.over.addEventListener("pointermove", (event) => this.#readOut(event.offsetX / plot.over.clientWidth));
    plot.over.addEventListener("pointerleave", () => this.#readOut(null));
    return plot;
  }

  /** @param {number | null} share Of the way across, if the pointer is there. */
  #readOut(share) {
    const { view, choice } = this;
    const digits = Math.min(Math.max(Math.ceil(3 - Math.log10(view.width / scene.rate)), 1), 6);
    /** @param {number} sample */
    const time = (sample) => seconds(sample).toFixed(digits);
    if (share === null) return void (element("readout").textContent = `In view: ${time(view.first)}–${time(view.last)} s`);
    const i = Math.min(Math.max(Math.round(view.first + share * view.width), 0), samples.length - 1);
    /** @param {Float32Array} values */
    const at = (values) => (choice.decibels ? `${decibels(values[i]).toFixed(1)} dB` : (values[i] * scene.peak).toPrecision(3));
    element("readout").textContent =
      `${time(i)} s · sound ${at(samples)} · envelope ${at(choice.envelope)} (${at(choice.lower)} to ${at(choice.upper)})` +
      ` · carrier ${choice.carrier[i].toFixed(2)}`;
  }

  /** @param {Plot} plot */
  #drawMarks(plot) {
    const marks = scene.marks[this.choice.marks], { top, height } = plot.bbox;
    /** @param {number} time */
    const x = (time) => plot.valToPos(time, "x", true);
    inFrame(plot, (context) => marks?.start_s.forEach((start, k) => {
      context.fillStyle = colour("carrier", k % 2 ? "14" : "28")();
      context.fillRect(x(start), top, x(marks.end_s[k]) - x(start), height);
      context.fillStyle = colour("carrier")();
      context.fillRect(x(marks.peak_s[k]) - devicePixelRatio, top, 2 * devicePixelRatio, 9 * devicePixelRatio);
    }));
  }

  /** @param {NonNullable<typeof scene.bands>} bands */
  #picture({ decibels, centres_hz }) {
    const values = arrays[decibels], height = centres_hz.length, width = values.length / height;
    const image = new ImageData(width, height), canvas = Object.assign(document.createElement("canvas"), { width, height });
    values.forEach((value, k) => {
      const bright = 1 + value / PICTURE_DB, at = (height - 1 - Math.floor(k / width)) * width + (k % width);
      image.data.set([400 * bright, 450 * bright - 200, 110 * Math.sin(5 * bright) + 230 * bright ** 3 + 20, 255], 4 * at);
    });
    canvas.getContext("2d")?.putImageData(image, 0, 0);
    /** @param {Plot} plot */
    const draw = (plot) => inFrame(plot, (context) => {
      const [first, last] = [this.view.first, this.view.last].map((sample) => (sample / samples.length) * width);
      context.drawImage(canvas, first, 0, last - first, height, plot.bbox.left, plot.bbox.top, plot.bbox.width, plot.bbox.height);
    });
    const splits = centres_hz.map((_, k) => k + 0.5).filter((_, k) => k % 6 === 1);
    const upright = axis({ size: AXIS_WIDTH, splits, values: (_, ticks) => ticks.map((tick) => +centres_hz[tick - 0.5].toPrecision(2)) });
    return this.#timed("bands", 190, { series: [{}], hooks: { draw: [draw] } }, upright);
  }

  #overview() {
    const columns = new Columns(0, samples.length - 1);
    const plot = chart(element("overview"), 38, {
      series: [{}, line("sound", 1), line("sound", 1)],
      bands: [{ series: [1, 2], fill: colour("sound") }],
      scales: { x: { time: false }, y: { range: [-1, 1] } },
      axes: [{ show: false }, { show: false }],
      padding: [0, 20, 0, AXIS_WIDTH],
      cursor: { x: false },
    }, [columns.times, columns.extreme(samples), columns.extreme(samples, -1)]);
    steerFromOverview(this.view, plot.over);
    return overlay(plot, "window");
  }
}
