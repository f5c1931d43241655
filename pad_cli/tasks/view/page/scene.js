/** What Python worked out, as `../scene.py` describes it. */

/** @typedef {number} Packed The number of an array in the page. */
/** @typedef {{at: Packed, centre: Packed, lower?: Packed, upper?: Packed}} Curve Decibels re the peak, at some samples. */
/** @typedef {{command: string[], warnings: string[]}} Made The command that gives it, in pieces, and what that warns of. */
/** @typedef {Made & {curve: Curve}} Fit */
/** @typedef {{seconds: number, smooth: Fit, sharp: Fit, slp: Fit}} Stop */
/** @typedef {Made & {table: Record<string, number[]>, pauses_s: number[][], rate_hz: number}} Marks */
/**
 * @typedef {object} Scene
 * @property {number} rate
 * @property {number} start_s
 * @property {number} peak
 * @property {number} lowest_db No curve is stored below this.
 * @property {number[] | null} band_hz
 * @property {number[][]} gaps From the first missing sample to the one after the last.
 * @property {Packed} samples What is demodulated, as shares of the peak.
 * @property {Packed} removed The rest of the original: its offset, its drift, and what lies outside the band.
 * @property {Made & {decibels: Packed}} hilbert
 * @property {Stop[]} stops
 * @property {{stop: number, auto: boolean, edges: string, marks: string}} first
 * @property {Fit & {seconds: number, flat: boolean, sharp: boolean, timescales_s: number[], expected_snr_db: number[]}} auto
 * @property {Made & {levels: {seconds: number, curve: Curve}[], combine: string[]}} [cascade]
 * @property {Made & {frequency_hz: number[], amplitude: number[], floor: number[], peak_hz: number | null}} [spectrum]
 * @property {Record<string, Marks>} marks
 * @property {{count: number, step: number}[]} arrays
 */

/** @param {string} id */
export function element(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no ${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {object} properties @param {(Node | string)[]} children
 */
export function made(tag, properties = {}, ...children) {
  const found = document.createElement(tag);
  Object.assign(found, properties).append(...children);
  return found;
}

/** @type {Scene} */
export const scene = JSON.parse(element("scene").textContent ?? "");

/** Each array is the differences of whole steps, folded to be positive, in three planes of bytes. */
async function unpacked() {
  const packed = Uint8Array.from(atob(element("arrays").textContent ?? ""), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let start = 0;
  return scene.arrays.map(({ count, step }) => {
    const values = new Float32Array(count);
    for (let i = 0, total = 0; i < count; i++) {
      const folded = bytes[start + i] | (bytes[start + count + i] << 8) | (bytes[start + 2 * count + i] << 16);
      total += (folded >>> 1) ^ -(folded & 1);
      values[i] = total * step;
    }
    start += 3 * count;
    return values;
  });
}

export const arrays = await unpacked();
export const samples = arrays[scene.samples];
export const original = arrays[scene.removed].map((removed, i) => removed + samples[i]);
export const PEAK_DB = 20 * Math.log10(scene.peak);

/** In the file's own time. @param {number} sample */
export const secondsAt = (sample) => scene.start_s + sample / scene.rate;
/** @param {number} seconds */
export const sampleAt = (seconds) => (seconds - scene.start_s) * scene.rate;
/** @param {Float32Array} values */
export const rms = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0) / values.length);

/**
 * A curve's amplitude at every sample, as a share of the peak.
 * @param {Curve} curve
 * @param {"centre" | "lower" | "upper"} [which]
 */
export function rendered(curve, which = "centre") {
  const at = arrays[curve.at], decibels = arrays[curve[which] ?? curve.centre];
  const values = new Float32Array(samples.length).fill(10 ** (decibels[0] / 20));
  for (let k = 1; k < at.length; k++) {
    const ratio = 10 ** ((decibels[k] - decibels[k - 1]) / 20 / (at[k] - at[k - 1]));
    for (let i = at[k - 1], value = 10 ** (decibels[k - 1] / 20); i <= at[k]; i++, value *= ratio) values[i] = value;
  }
  return values;
}

/** @param {number} seconds */
export function timeLabel(seconds) {
  return seconds < 1 ? `${+(1000 * seconds).toPrecision(3)} ms` : `${+seconds.toPrecision(3)} s`;
}
