/** The two charts that are not over time: the expected SNR at each time-scale, and the modulation spectrum. */

import { axis, chart, colour, inFrame, line, upright } from "pad/charts";
import { element, scene, timeLabel } from "pad/scene";

// The slider's thumb stops this many pixels short of each end, and that chart lines up with it.
const THUMB = 8, SCALE_WIDTH = 30;

export function drawEvidence() {
  const { timescales_s, expected_snr_db, seconds, flat } = scene.auto;
  const [min, max] = [scene.stops[0].seconds, scene.stops[scene.stops.length - 1].seconds * 1.001].map(Math.log10);
  /** @param {import("pad/charts").Plot} plot */
  const markAuto = (plot) => inFrame(plot, (context) => {
    const x = plot.valToPos(Math.min(Math.max(Math.log10(seconds), min), max), "x", true), { left, top, width, height } = plot.bbox;
    const side = x > left + width / 2 ? -1 : 1;
    context.fillStyle = colour("ink")();
    if (!flat) context.fillRect(x - devicePixelRatio, top, 2 * devicePixelRatio, height);
    Object.assign(context, { textAlign: side > 0 ? "left" : "right", textBaseline: "bottom" });
    context.fillText(flat ? "none" : "auto", x + 5 * side * devicePixelRatio, top + height);
  });
  const splits = [-3, -2, -1, 0, 1, 2].filter((power) => power > min && power < max);
  chart(element("evidence"), 96, {
    series: [{}, { ...line("carrier"), fill: colour("carrier", "22") }],
    scales: { x: { time: false, range: [min, max] }, y: { range: [0, 1.1 * Math.max(10, ...expected_snr_db)] } },
    axes: [axis({ size: 20, splits, values: (_, ticks) => ticks.map((power) => timeLabel(10 ** power)) }), axis({ size: SCALE_WIDTH, space: 20 })],
    padding: [6, THUMB, 0, 0],
    cursor: { show: false },
    hooks: { draw: [markAuto] },
  }, [timescales_s.map(Math.log10), expected_snr_db]);
}

/** @param {NonNullable<typeof scene.spectrum>} spectrum */
export function drawSpectrum({ frequency_hz, amplitude, floor, peak_hz, command }) {
  element("spectrum-command").textContent = command.join(" ");
  element("peak").textContent = peak_hz ? `the dot is its peak, at ${+peak_hz.toPrecision(3)} Hz` : "no peak stands clear";
  const hertz = axis({ size: 22, incrs: [1, 2], values: (_, ticks) => ticks.map((octave) => `${2 ** octave} Hz`) });
  /** @param {import("pad/charts").Plot} plot */
  const markPeak = (plot) => peak_hz && inFrame(plot, (context) => {
    const [x, y] = [plot.valToPos(Math.log2(peak_hz), "x", true), plot.valToPos(amplitude[frequency_hz.indexOf(peak_hz)], "y", true)];
    context.fillStyle = colour("ink")();
    context.beginPath();
    context.arc(x, y, 4 * devicePixelRatio, 0, 2 * Math.PI);
    context.fill();
  });
  chart(element("spectrum"), 170, {
    hooks: { draw: [markPeak] },
    series: [{}, { ...line("sound", 1), fill: colour("sound", "66") }, line("envelope", 2)],
    scales: { x: { time: false }, y: { range: [0, 1.1 * Math.max(...amplitude, ...floor)] } },
    axes: [hertz, upright("Modulation depth")],
    cursor: { show: false },
  }, [frequency_hz.map(Math.log2), floor, amplitude]);
}
