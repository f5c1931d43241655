/** What is in view, and the values at one point, in words. */

import { levels } from "pad/choices";
import { PEAK_DB, element, original, samples, scene, secondsAt } from "pad/scene";
import { levelAt } from "pad/spectrogram";

// Samples are stored in steps of this share of the peak.
const STEP = scene.arrays[scene.samples].step;

/** @param {number} share Of the peak. @param {number} least The share below which nothing is known. */
function decibels(share, least) {
  return Math.abs(share) > least ? `${(PEAK_DB + 20 * Math.log10(Math.abs(share))).toFixed(1)} dB` : `below ${Math.round(PEAK_DB + 20 * Math.log10(least))} dB`;
}

/**
 * @param {import("pad/navigation").View} view @param {import("pad/choices").Choice} choice
 * @param {number} sample @param {{hertz?: number, withLevels?: boolean}} more What the chart under the pointer adds.
 */
export function readOut(view, choice, sample, { hertz, withLevels } = {}) {
  const digits = Math.min(Math.max(Math.ceil(3 - Math.log10(view.width / scene.rate)), 1), 6);
  const i = Math.min(Math.max(Math.round(sample), 0), samples.length - 1), floor = 1.01 * 10 ** (scene.lowest_db / 20);
  /** @param {number} at */
  const time = (at) => secondsAt(at).toFixed(digits);
  /** @param {Float32Array} values */
  const curve = (values) => (choice.decibels || values[i] < floor ? decibels(values[i], floor) : (values[i] * scene.peak).toPrecision(3));
  /** @param {Float32Array} values */
  const wave = (values) => (choice.decibels ? decibels(values[i], 4 * STEP) : (values[i] * scene.peak).toFixed(Math.min(Math.max(Math.floor(-Math.log10(STEP * scene.peak)), 0), 20)));

  const inGap = scene.gaps.some(([start, stop]) => start <= i && i < stop);
  const cause = choice.dropped.length ? "without levels" : scene.band_hz ? "filtered" : "less offset and drift";
  const changed = Math.abs(original[i] - choice.sound[i]) > 4 * STEP ? ` (${cause} ${wave(choice.sound)})` : "";
  const parts = [
    `${time(i)} s`,
    `envelope ${curve(choice.envelope)}${choice.lower && choice.upper ? ` (${curve(choice.lower)} to ${curve(choice.upper)})` : ""}`,
    ...(inGap ? ["in a gap"] : [`original ${wave(original)}${changed}`, `carrier ${choice.carrier[i].toFixed(2)}`]),
    choice.hilbert && `Hilbert ${curve(choice.hilbert)}`,
    choice.slp && `square and low-pass ${curve(choice.slp)}`,
    hertz !== undefined && !inGap && `${+hertz.toPrecision(3)} Hz ${decibels(10 ** ((levelAt(i, hertz, choice.narrow) - PEAK_DB) / 20), STEP / 4)}`,
    ...(withLevels ? levels.map(({ number, values }) => `level ${number} ${levelDecibels(number, values[i]).toFixed(1)} dB`) : []),
  ];
  element("in-view").textContent = `In view: ${time(view.first)}–${time(view.last)} s`;
  element("readout").textContent = parts.filter(Boolean).join(" · ");
}

/** The slowest level has the sound's unit, and the others have none. @param {number} number @param {number} value */
export const levelDecibels = (number, value) => 20 * Math.log10(value) + (number === levels.at(-1)?.number ? PEAK_DB : 0);
