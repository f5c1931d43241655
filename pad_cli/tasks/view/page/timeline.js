/** The charts on the one time axis. */

import { AXIS_WIDTH, axis, chart, colour, inFrame, line, overlay, upright } from "pad/charts";
import { levels } from "pad/choices";
import { drawMarks } from "pad/marks";
import { steer, steerFromOverview } from "pad/navigation";
import { levelDecibels, readOut } from "pad/readout";
import { PEAK_DB, element, made, samples, scene, secondsAt } from "pad/scene";
import { TOP_HZ, drawSpectrogram } from "pad/spectrogram";

/** @typedef {import("pad/charts").Plot} Plot */
/** @typedef {import("pad/choices").Choice} Choice */

const RANGE_DB = 80, COLUMNS = 1500, DOTTED_SAMPLES = 120;

/** @param {number} share Of the peak. */
const decibels = (share) => PEAK_DB + Math.max(20 * Math.log10(Math.abs(share)), -RANGE_DB - 1);

/** Whole samples to a column, on a fixed grid, so that the picture does not shimmer as it moves. */
class Columns {
  /** @param {number} first @param {number} last */
  constructor(first, last) {
    this.size = Math.max(Math.ceil((last - first) / COLUMNS), 1);
    const origin = Math.floor(first / this.size), end = Math.min(Math.ceil(last / this.size), Math.floor((samples.length - 1) / this.size));
    this.starts = Array.from({ length: end - origin + 1 }, (_, k) => (origin + k) * this.size);
    this.times = this.starts.map((start) => secondsAt(start + (this.size - 1) / 2));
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

/** @param {Plot} plot */
function shadeGaps(plot) {
  const { top, height } = plot.bbox;
  inFrame(plot, (context) => {
    Object.assign(context, { textAlign: "center", textBaseline: "bottom" });
    for (const [start, stop] of scene.gaps.map((gap) => gap.map((sample) => plot.valToPos(secondsAt(sample - 0.5), "x", true)))) {
      context.fillStyle = colour("faint", "40")();
      context.fillRect(start, top, Math.max(stop - start, 1), height);
      context.fillStyle = colour("ink")();
      if (stop - start > context.measureText("gap").width) context.fillText("gap", (start + stop) / 2, top + height);
    }
  });
}

/** @param {string} name Of a colour. @param {string} text */
function key(name, text) {
  const span = made("span", { className: "key" }, text);
  span.style.setProperty("--key", `var(--${name})`);
  return span;
}

export class Timeline {
  /** The number of the event that is chosen, or −1. */
  selected = -1;
  /** @type {(sample: number, onEvents: boolean) => void} */
  onClick = () => {};

  /** @param {import("pad/navigation").View} view @param {Choice} choice */
  constructor(view, choice) {
    this.view = view;
    this.choice = choice;
    this.wave = this.#timed("wave", 210, upright(() => (this.choice.decibels ? "dB" : "Amplitude")), {
      series: [{}, ...outline("sound"), line("envelope", 0), line("envelope", 0), line("hilbert", 1), line("slp"), line("envelope", 2)],
      bands: [{ series: [1, 2], fill: colour("sound") }, { series: [3, 4], fill: colour("envelope", "55") }],
    });
    this.spectrogram = this.#timed("spectrogram", 250, { ...upright("Hz"), grid: { show: false } }, { series: [{}] }, (plot) => {
      drawSpectrogram(plot, view, this.choice.narrow);
      if (this.choice.marks) drawMarks(plot, this.choice.marks, this.selected);
    });
    this.carrier = this.#timed("carrier", 120, upright("× its RMS"), {
      series: [{}, ...outline("carrier")],
      bands: [{ series: [1, 2], fill: colour("carrier") }],
    });
    /** @param {number} number */
    const stroke = (number) => () => colour(this.choice.dropped.includes(number) ? "sound" : `level${number}`)();
    const series = levels.map(({ number }) => ({ ...line("sound"), stroke: stroke(number) }));
    this.levels = scene.cascade && this.#timed("cascade", 150, upright("dB"), { series: [{}, ...series] });
    element("cascade").firstElementChild?.append(...levels.flatMap(({ number, name }, k) => [k ? ", " : ": ", key(`level${number}`, name)]));
    const plots = [this.wave, this.spectrogram, this.carrier, this.levels].filter((plot) => !!plot);
    this.playheads = plots.map((plot) => overlay(plot, "playhead"));
    this.spots = plots.map((plot) => overlay(plot, "spot"));
    this.window = this.#overview();
    this.showPlayhead(null);
  }

  draw() {
    const { view, choice } = this, columns = new Columns(view.first, view.last);
    const unit = choice.decibels ? decibels : (/** @type {number} */ share) => share * scene.peak;
    /** @param {Float32Array | null} values */
    const curve = (values, sign = 1) => (values ? columns.extreme(values, sign).map(unit) : columns.times.map(() => null));
    const highs = columns.extreme(choice.sound), lows = columns.extreme(choice.sound, -1);
    const sizes = highs.map((high, k) => Math.max(high, -lows[k]));
    const sound = choice.decibels ? [sizes, columns.size > 1 ? sizes.map(() => 0) : sizes] : [highs, lows];
    const loudest = Math.max(...sizes, ...columns.extreme(choice.envelope), 10 ** (-RANGE_DB / 20));
    // The interval is shown whole, unless it would dwarf the sound, as it does in a long gap.
    const top = 1.08 * Math.min(Math.max(loudest, ...columns.extreme(choice.upper ?? choice.envelope)), Math.max(4 * loudest, 1));
    const curves = [curve(choice.upper), curve(choice.lower, -1), curve(choice.hilbert), curve(choice.slp), curve(choice.envelope)];
    const range = choice.decibels ? [PEAK_DB - RANGE_DB, decibels(Math.max(top, 1.4))] : [-top * scene.peak, top * scene.peak];
    this.#fill(this.wave, [columns.times, ...sound.map((side) => side.map(unit)), ...curves], range);
    const what = choice.dropped.length ? `The sound without level ${choice.dropped.join(" and ")}` : scene.band_hz ? "The filtered sound" : "The sound";
    element("wave-title").replaceChildren(`${what} and its `, key("envelope", "envelope"), choice.upper ? ", with a 95% interval" : " in the cascade");

    this.#fill(this.spectrogram, [columns.times], [0, TOP_HZ]);
    const carrier = [columns.extreme(choice.carrier), columns.extreme(choice.carrier, -1)];
    const reach = 1.05 * Math.max(3, ...carrier.flat().map(Math.abs));
    this.#fill(this.carrier, [columns.times, ...carrier], [-reach, reach]);
    const logs = levels.map(({ number, values }) => columns.extreme(values).map((value) => levelDecibels(number, value)));
    if (this.levels) this.#fill(this.levels, [columns.times, ...logs], [Math.min(...logs.flat(), 0) - 3, Math.max(...logs.flat(), 0) + 3]);
    const end = Math.max(samples.length - 1, 1);
    Object.assign(this.window.style, { left: `${(100 * view.first) / end}%`, width: `${(100 * view.width) / end}%` });
    this.#place(this.spots, view.visibleSpot);
    this.#readOutAtRest();
  }

  /** @param {number | null} sample */
  showPlayhead(sample) {
    this.#place(this.playheads, sample);
  }

  /** @param {HTMLElement[]} lines @param {number | null} sample */
  #place(lines, sample) {
    const share = sample === null ? -1 : (sample - this.view.first) / this.view.width;
    for (const one of lines) Object.assign(one, { hidden: share < 0 || share > 1 }).style.left = `${100 * share}%`;
  }

  /** With no pointer on a chart: where it was last clicked, or else in the middle. */
  #readOutAtRest() {
    readOut(this.view, this.choice, this.view.visibleSpot ?? this.view.first + this.view.width / 2);
  }

  /** @param {Plot} plot @param {(number | null)[][]} data @param {number[]} range */
  #fill(plot, data, [min, max]) {
    plot.batch(() => {
      plot.setData(/** @type {import("uplot").AlignedData} */ (data), false);
      plot.setScale("x", { min: secondsAt(this.view.first), max: secondsAt(this.view.last) });
      plot.setScale("y", { min, max });
    });
  }

  /**
   * @param {string} id @param {number} height @param {import("uplot").Axis} vertical
   * @param {Omit<import("uplot").Options, "width" | "height">} options @param {(plot: Plot) => void} [draw]
   */
  #timed(id, height, vertical, options, draw = () => {}) {
    /** @type {import("uplot").Axis.Values} */
    const values = (_, ticks) => ticks.map((tick) => `${+tick.toFixed(7)} s`);
    const scales = { x: { time: false, auto: false }, y: { auto: false } }, { view } = this, isPicture = id === "spectrogram";
    const axes = [axis({ size: 22, space: 90, values, ...(isPicture && { grid: { show: false } }) }), vertical];
    const plot = chart(element(id), height, { scales, axes, cursor: { sync: { key: "time" } }, hooks: { draw: [draw, shadeGaps] }, ...options });
    plot.root.classList.add("timed");
    // In a notebook's frame, the wheel is left to scroll the notebook.
    steer(view, plot.over, id !== "cascade" && window === window.parent, (sample) => this.onClick(sample, isPicture));
    /** @param {PointerEvent} event */
    const point = ({ offsetX, offsetY }) => readOut(view, this.choice, view.first + (offsetX / plot.over.clientWidth) * view.width, {
      hertz: isPicture ? Math.min(Math.max(plot.posToVal(offsetY, "y"), 0), TOP_HZ) : undefined,
      withLevels: id === "cascade",
    });
    plot.over.addEventListener("pointermove", point);
    plot.over.addEventListener("pointerup", point);
    plot.over.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.#readOutAtRest());
    return plot;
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
      hooks: { draw: [shadeGaps] },
    }, [columns.times, columns.extreme(samples), columns.extreme(samples, -1)]);
    steerFromOverview(this.view, plot.over);
    return overlay(plot, "window");
  }
}
