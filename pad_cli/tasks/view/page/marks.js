/** The events on the spectrogram: notes as boxes, syllables and pauses as spans, and the row of the one that is chosen. */

import { colour, inFrame } from "pad/charts";
import { element, made, sampleAt } from "pad/scene";

/** @typedef {import("pad/scene").Marks} Marks */

// An event that is less probable than this is dashed.
const SURE = 0.8;
// A click this share of the view's width from an event still takes it, for a call may be thinner than a pixel.
const REACH = 0.005;

/** In samples. @param {Marks} marks @param {number} index */
export const spanOf = ({ table }, index) => [table.start_s[index], table.end_s[index]].map(sampleAt);

/** The nearest within reach, or −1. @param {Marks | undefined} marks @param {number} sample @param {number} width */
export function eventAt(marks, sample, width) {
  const distances = marks?.table.start_s.map((start, k) => Math.max(sampleAt(start) - sample, sample - sampleAt(marks.table.end_s[k]))) ?? [];
  const least = distances.reduce((a, b) => Math.min(a, b), REACH * width);
  return distances.indexOf(least);
}

/**
 * The next or the previous from the one that is `selected`, or with none from a sample.
 * @param {Marks | undefined} marks @param {number} selected @param {number} sample @param {number} direction
 */
export function eventBeside(marks, selected, sample, direction) {
  const peaks = marks?.table.peak_s ?? [], passed = peaks.filter((peak) => sampleAt(peak) < sample).length;
  const wanted = selected >= 0 ? selected + direction : passed + Math.min(direction, 0);
  return Math.min(Math.max(wanted, 0), peaks.length - 1);
}

/** @param {import("pad/choices").Choice} choice */
export function showKey({ kind, marks }) {
  const count = marks?.table.peak_s.length, pauses = marks?.pauses_s.length;
  element("marks-key").textContent = !marks ? "" :
    `${count} ${count === 1 ? kind.slice(0, -1) : kind}, ${+marks.rate_hz.toPrecision(3)} a second, ${pauses} pause${pauses === 1 ? "" : "s"}. ` +
    `${kind === "notes" ? "A box holds 95% of a note's power" : "A tick marks each nucleus"}; dashed ones have a probability under ${SURE}. ` +
    "Click one to hear it.";
}

/** As it stands in the command's table. @param {Marks | undefined} marks @param {number} index */
export function showRow(marks, index) {
  /** @type {(name: string, value: number) => number} */
  const rounded = (name, value) => +(/(?<!per)_s$/.test(name) ? value.toFixed(4) : value.toPrecision(4));
  const cells = marks && index >= 0 ? Object.entries(marks.table).map(([name, column]) => [name, rounded(name, column[index])]) : [];
  const numbered = cells.length ? [["number", index + 1], ...cells] : [];
  element("row").replaceChildren(...numbered.map(([name, value]) => made("div", {}, made("dt", {}, `${name}`), made("dd", {}, `${value}`))));
}

/** @param {import("pad/charts").Plot} plot @param {Marks} marks @param {number} selected */
export function drawMarks(plot, { table, pauses_s }, selected) {
  /** @type {(value: number, scale?: string) => number} */
  const at = (value, scale = "x") => plot.valToPos(value, scale, true);
  const { top, height } = plot.bbox, pixel = devicePixelRatio;
  inFrame(plot, (context) => {
    context.strokeStyle = context.fillStyle = colour("mark")();
    table.start_s.forEach((start, k) => {
      const [upper, lower] = table.high_hz ? [at(table.high_hz[k], "y"), at(table.low_hz[k], "y")] : [top + pixel, top + height - pixel];
      context.lineWidth = (k === selected ? 3 : 1) * pixel;
      context.setLineDash(table.probability[k] < SURE ? [4 * pixel, 3 * pixel] : []);
      context.strokeRect(at(start), upper, at(table.end_s[k]) - at(start), lower - upper);
      if (!table.high_hz) context.fillRect(at(table.peak_s[k]) - pixel, top, 2 * pixel, 10 * pixel);
    });
    Object.assign(context, { fillStyle: colour("carrier")(), textAlign: "center", textBaseline: "top" });
    for (const [start, end] of pauses_s.map((pause) => pause.map((time) => at(time)))) {
      context.fillRect(start, top, end - start, 3 * pixel);
      if (end - start > context.measureText("pause").width) context.fillText("pause", (start + end) / 2, top + 6 * pixel);
    }
  });
}
