/** What Python worked out, as `../scene.py` describes it. */

/** @typedef {number} Packed The number of an array in the page. */
/** @typedef {{at: Packed, centre: Packed, lower?: Packed, upper?: Packed}} Curve Decibels re the peak, at some samples. */
/** @typedef {{seconds: number, smooth: Curve, sharp: Curve, slp: Curve}} Stop */
/** @typedef {{start_s: number[], end_s: number[], peak_s: number[]}} Marks */
/**
 * @typedef {object} Scene
 * @property {number} rate
 * @property {number} start_s
 * @property {number} peak
 * @property {Packed} samples As shares of the peak.
 * @property {Packed} hilbert
 * @property {Stop[]} stops
 * @property {{stop: number, auto: boolean, edges: string, marks: string}} first
 * @property {{seconds: number, flat: boolean, sharp: boolean, curve: Curve, timescales_s: number[], expected_snr_db: number[]}} auto
 * @property {{seconds: number, curve: Curve}[]} [cascade]
 * @property {{decibels: Packed, centres_hz: number[]}} [bands]
 * @property {{frequency_hz: number[], amplitude: number[], floor: number[], peak_hz: number | null}} [spectrum]
 * @property {Record<string, Marks>} marks
 * @property {{input: string, record: string}} words
 * @property {{count: number, step: number}[]} arrays
 */

/** @param {string} id */
export function element(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no ${id}`);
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
