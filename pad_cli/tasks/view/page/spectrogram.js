/** The spectrogram of the original. It is worked out anew for each view, so it is as sharp at any zoom. */

import { colour, inFrame } from "pad/charts";
import { PEAK_DB, element, made, original, scene } from "pad/scene";

export const TOP_HZ = Math.min(1.25 * (scene.band_hz?.[1] ?? Infinity), scene.rate / 2);
// A window lasts this over the root of the top frequency: 5 ms for speech, as in Praat, and 1.3 ms for a bat.
const WINDOW_ROOT_S = 0.45, NARROWER = 5, FEWEST_SAMPLES = 16;
// The darkest shade is this far under the peak, and the shades span so many decibels.
const HEADROOM_DB = 9, RANGE_DB = 70;
// A wide column is the mean of at most so many windows.
const MOST_WINDOWS = 6;

/** The power spectrum of a Hann window, by the radix-2 FFT. A sine has its mean square at its own frequency. */
class Analyser {
  /** @param {number} length */
  constructor(length) {
    const bits = Math.ceil(Math.log2(1.5 * length)), size = 2 ** bits;
    this.taper = Float64Array.from({ length }, (_, i) => (Math.SQRT2 * (1 - Math.cos((2 * Math.PI * (i + 0.5)) / length))) / length);
    this.reversed = Uint32Array.from({ length }, (_, i) => parseInt([...i.toString(2).padStart(bits, "0")].reverse().join(""), 2));
    this.cosines = Float64Array.from({ length: size / 2 }, (_, k) => Math.cos((2 * Math.PI * k) / size));
    this.sines = Float64Array.from({ length: size / 2 }, (_, k) => -Math.sin((2 * Math.PI * k) / size));
    this.real = new Float64Array(size);
    this.imaginary = new Float64Array(size);
    this.binHz = scene.rate / size;
    this.bins = Math.ceil(TOP_HZ / this.binHz) + 1;
  }

  /** The mean power of each bin, in windows over `span` samples about a `centre`. @param {number} centre */
  power(centre, span = 0) {
    const { real, imaginary, taper } = this, power = new Float64Array(this.bins);
    const count = Math.min(Math.ceil((2 * span) / taper.length) || 1, MOST_WINDOWS);
    for (let k = 0; k < count; k++) {
      this.#transform(Math.round(centre + span * ((k + 0.5) / count - 0.5) - (taper.length - 1) / 2));
      for (let bin = 0; bin < power.length; bin++) power[bin] += (real[bin] ** 2 + imaginary[bin] ** 2) / count;
    }
    return power;
  }

  /** @param {number} start */
  #transform(start) {
    const { real, imaginary, taper, reversed, cosines, sines } = this, size = real.length;
    real.fill(0);
    imaginary.fill(0);
    for (let i = Math.max(-start, 0); i < Math.min(taper.length, original.length - start); i++) real[reversed[i]] = taper[i] * original[start + i];
    for (let half = 1; half < size; half *= 2) {
      for (let k = 0; k < half; k++) {
        const cosine = cosines[(k * size) / 2 / half], sine = sines[(k * size) / 2 / half];
        for (let a = k, b = k + half; a < size; a += 2 * half, b += 2 * half) {
          const x = real[b] * cosine - imaginary[b] * sine, y = real[b] * sine + imaginary[b] * cosine;
          real[b] = real[a] - x;
          imaginary[b] = imaginary[a] - y;
          real[a] += x;
          imaginary[a] += y;
        }
      }
    }
  }
}

const [broad, fine] = [1, NARROWER].map((times) =>
  new Analyser(Math.round(times * Math.max((WINDOW_ROOT_S * scene.rate) / Math.sqrt(TOP_HZ), FEWEST_SAMPLES))));
const canvas = made("canvas");
let painted = "";
const darkest = Math.round(PEAK_DB - HEADROOM_DB);
element("shades").append(`${darkest - RANGE_DB} dB `, made("i"), ` ${darkest} dB`);

/** In decibels. @param {number} sample @param {number} hertz @param {boolean} narrow */
export function levelAt(sample, hertz, narrow) {
  const analyser = narrow ? fine : broad;
  return PEAK_DB + 10 * Math.log10(analyser.power(sample)[Math.min(Math.round(hertz / analyser.binHz), analyser.bins - 1)]);
}

/** @param {import("pad/charts").Plot} plot @param {import("pad/navigation").View} view @param {boolean} narrow */
export function drawSpectrogram(plot, view, narrow) {
  const analyser = narrow ? fine : broad, { bins } = analyser, { left, top, width, height } = plot.bbox;
  const columns = Math.max(Math.round(width / devicePixelRatio), 1), ink = colour("ink")();
  const wanted = `${[view.first, view.last, columns, narrow, ink]}`;
  if (painted !== wanted) {
    const image = new ImageData(columns, bins), span = view.width / columns;
    const rgb = [1, 3, 5].map((at) => parseInt(ink.slice(at, at + 2), 16));
    for (let x = 0; x < columns; x++) {
      analyser.power(view.first + (x + 0.5) * span, span).forEach((power, bin) => {
        const at = 4 * ((bins - 1 - bin) * columns + x);
        for (let channel = 0; channel < 3; channel++) image.data[at + channel] = rgb[channel];
        image.data[at + 3] = 255 * (1 + (PEAK_DB + 10 * Math.log10(power) - darkest) / RANGE_DB);
      });
    }
    Object.assign(canvas, { width: columns, height: bins }).getContext("2d")?.putImageData(image, 0, 0);
    painted = wanted;
  }
  const row = (height * analyser.binHz) / TOP_HZ; // Each bin is drawn about its own frequency.
  inFrame(plot, (context) => context.drawImage(canvas, left, top + height - (bins - 0.5) * row, width, bins * row));
}
