/** What all the charts share. Colours are read at each drawing, so that they follow light and dark. */

import { made } from "pad/scene";

/** @typedef {import("uplot")} Plot */
/** @typedef {import("uplot").Options} Options */

const TICKS_WIDTH = 52, LABEL_WIDTH = 16;
export const AXIS_WIDTH = TICKS_WIDTH + LABEL_WIDTH;
const FONT = "12px system-ui, sans-serif";

/** @param {string} name @param {string} [alpha] In two hexadecimal digits. */
export const colour = (name, alpha = "") => () =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim() + alpha;

/** @param {string} name @param {number} [width] @returns {import("uplot").Series} */
export const line = (name, width = 1.5) => ({ stroke: colour(name), width, points: { show: false } });

/** @param {import("uplot").Axis} [options] @returns {import("uplot").Axis} */
export function axis(options) {
  const faint = { stroke: colour("grid"), width: 1 };
  /** @type {import("uplot").Axis.Values} */
  const values = (_, ticks) => ticks.map((tick) => (tick === null ? "" : `${+tick.toPrecision(10)}`));
  return { stroke: colour("faint"), font: FONT, labelFont: FONT, grid: faint, ticks: { show: false }, gap: 3, values, ...options };
}

/** A vertical axis. All are as wide, so that the charts line up. @param {import("uplot").Axis["label"]} label */
export const upright = (label) => axis({ size: TICKS_WIDTH, label, labelSize: LABEL_WIDTH, space: 24 });

/**
 * A chart that keeps the width of its place.
 * @param {HTMLElement} place @param {number} height @param {Omit<Options, "width" | "height">} options
 * @param {import("uplot").AlignedData} [data]
 */
export function chart(place, height, options, data = [[]]) {
  const cursor = { y: false, drag: { x: false, y: false }, points: { show: false }, bind: { dblclick: () => null }, ...options.cursor };
  const plot = new uPlot({ legend: { show: false }, padding: [6, 20, 0, 0], ...options, cursor, width: place.clientWidth, height }, data, place);
  new ResizeObserver(() => plot.setSize({ width: place.clientWidth, height })).observe(place);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw(true, true));
  return plot;
}

/** Draw within a chart's frame. @param {Plot} plot @param {(context: CanvasRenderingContext2D) => void} draw */
export function inFrame({ ctx, bbox }, draw) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  draw(ctx);
  ctx.restore();
}

/** @param {Plot} plot @param {string} className */
export function overlay(plot, className) {
  return plot.over.appendChild(made("div", { className }));
}
