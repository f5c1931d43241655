/** The controls, and the signals and the commands that follow from them. */

import { arrays, element, made, rendered, rms, samples, scene, timeLabel } from "pad/scene";

/** @param {string} id */
const input = (id) => /** @type {HTMLInputElement} */ (element(id));
/** @param {string} name */
const radios = (name) => /** @type {RadioNodeList} */ (form.elements.namedItem(name));
/** What in speech is about as long as a time-scale under so many seconds. @type {[number, string][]} */
const UNITS = [[0.012, "pitch pulses"], [0.07, "phonemes"], [0.4, "syllables"], [Infinity, "sentences"]];

export const form = /** @type {HTMLFormElement} */ (element("controls"));
export const levels = (scene.cascade?.levels ?? []).map(({ seconds, curve }, index) => ({
  number: index + 2,
  name: `level ${index + 2} (${timeLabel(seconds)}, as ${UNITS.find(([under]) => seconds < under)?.[1]})`,
  values: rendered(curve),
}));
const hilbert = arrays[scene.hilbert.decibels].map((decibels) => 10 ** (decibels / 20));

export function setUpControls() {
  Object.assign(input("slider"), { max: scene.stops.length - 1, value: scene.first.stop });
  input("auto").checked = scene.first.auto;
  radios("edges").value = scene.first.edges;
  const { flat, seconds, sharp } = scene.auto;
  element("auto-label").textContent = `Use auto's choice: ${flat ? "no modulation" : timeLabel(seconds)}${sharp ? ", sharp" : ""}`;
  for (const kind of Object.keys(scene.marks)) {
    const button = made("input", { type: "radio", name: "marks", value: kind, checked: kind === scene.first.marks });
    element("marks").append(made("label", {}, button, ` ${kind[0].toUpperCase()}${kind.slice(1)}`));
  }
  element("filtered").hidden = !scene.band_hz;
  element("cascade-controls").hidden = !scene.cascade;
  for (const { number, name } of levels) {
    const box = made("input", { type: "checkbox", id: `level${number}`, name: `level${number}`, checked: true });
    element("cascade-controls").append(made("label", {}, box, ` ${name}`));
  }
  form.addEventListener("input", (event) => {
    const { name } = /** @type {HTMLInputElement} */ (event.target);
    if (name === "slider" || name === "edges") input("auto").checked = false;
    if (name === "slider" || name === "edges" || name === "auto") radios("source").value = radios("source").value.replace("cascade", "original");
    if (name.startsWith("level")) radios("source").value = "cascade";
  });
}

/** The cascade's envelope, in which a dropped level is held at its RMS, as `pad combine` holds it. @param {number[]} dropped */
function product(dropped) {
  const envelope = new Float32Array(samples.length).fill(1);
  for (const { number, values } of levels) {
    const steady = dropped.includes(number) ? rms(values) : null;
    values.forEach((value, i) => (envelope[i] *= steady ?? value));
  }
  return envelope;
}

export function chosen() {
  const auto = input("auto").checked, source = radios("source").value, isCascade = source === "cascade";
  if (auto) {
    const distances = scene.stops.map((stop) => Math.abs(Math.log(stop.seconds / scene.auto.seconds)));
    input("slider").valueAsNumber = distances.indexOf(Math.min(...distances));
    radios("edges").value = scene.auto.sharp ? "sharp" : "smooth";
  }
  const stop = scene.stops[input("slider").valueAsNumber];
  const fit = auto ? scene.auto : radios("edges").value === "sharp" ? stop.sharp : stop.smooth;
  const dropped = levels.map(({ number }) => number).filter((number) => isCascade && !input(`level${number}`).checked);
  const whole = isCascade ? product([]) : rendered(fit.curve), envelope = dropped.length ? product(dropped) : whole;
  const carrier = samples.map((sample, i) => sample / whole[i]);
  const kind = radios("marks").value, marks = scene.marks[kind];
  const withHilbert = input("hilbert").checked, withSlp = input("slp").checked;
  return {
    seconds: auto ? scene.auto.seconds : stop.seconds,
    flat: auto && scene.auto.flat,
    sound: dropped.length ? carrier.map((value, i) => value * envelope[i]) : samples,
    envelope,
    lower: isCascade ? null : rendered(fit.curve, "lower"),
    upper: isCascade ? null : rendered(fit.curve, "upper"),
    carrier,
    hilbert: withHilbert ? hilbert : null,
    slp: withSlp ? rendered(stop.slp.curve) : null,
    decibels: input("decibels").checked,
    narrow: input("narrow").checked,
    kind,
    marks: /** @type {import("pad/scene").Marks | undefined} */ (marks),
    source,
    dropped,
    /** It differs between two choices only if what is heard does. */
    heard: ["carrier", "noise"].includes(source) ? `${source} ${fit.command}` : `${source} ${dropped}`,
    shown: [isCascade ? scene.cascade : fit, withHilbert && scene.hilbert, withSlp && stop.slp, marks].filter((part) => !!part),
  };
}

/** @typedef {ReturnType<typeof chosen>} Choice */

/** Each in pieces, between which a line may break. @param {Choice} choice */
export function commands({ shown, dropped }) {
  const combine = scene.cascade?.combine.map((piece) => piece.replace(/LEVELS(?=\.wav|"$|\])/, `${dropped}`)) ?? [];
  return [...shown.map(({ command }) => command), ...(dropped.length ? [combine] : [])];
}
