/** The controls, and the signals and the commands that follow from them. */

import { arrays, element, rendered, samples, scene, timeLabel } from "pad/scene";

/** @param {string} id */
const input = (id) => /** @type {HTMLInputElement} */ (element(id));
/** @param {string} name */
const radios = (name) => /** @type {RadioNodeList} */ (form.elements.namedItem(name));

export const form = /** @type {HTMLFormElement} */ (element("controls"));
export const levels = (scene.cascade ?? []).map((level) => rendered(level.curve));
export const hilbert = arrays[scene.hilbert].map((decibels) => 10 ** (decibels / 20));

export function setUpControls() {
  Object.assign(input("slider"), { max: scene.stops.length - 1, value: scene.first.stop });
  input("auto").checked = scene.first.auto;
  radios("edges").value = scene.first.edges;
  const { flat, seconds, sharp } = scene.auto;
  element("auto-label").textContent = `Use auto's choice: ${flat ? "no modulation" : timeLabel(seconds)}${sharp ? ", sharp" : ""}`;
  for (const kind of Object.keys(scene.marks)) element("marks").append(new Option(kind, kind, false, kind === scene.first.marks));
  element("cascade-controls").hidden = !scene.cascade;
  scene.cascade?.forEach((level, index) => {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", id: `level${index + 2}`, checked: true });
    const label = document.createElement("label");
    label.append(box, ` level ${index + 2} (${timeLabel(level.seconds)})`);
    element("cascade-controls").append(label);
  });
  form.addEventListener("input", (event) => {
    const { id, name } = /** @type {HTMLInputElement} */ (event.target);
    if (id === "slider" || name === "edges") input("auto").checked = false;
    if (id.startsWith("level")) radios("source").value = "cascade";
  });
}

export function chosen() {
  const auto = input("auto").checked;
  if (auto) {
    const distances = scene.stops.map((stop) => Math.abs(Math.log(stop.seconds / scene.auto.seconds)));
    input("slider").valueAsNumber = distances.indexOf(Math.min(...distances));
    radios("edges").value = scene.auto.sharp ? "sharp" : "smooth";
  }
  const stop = scene.stops[input("slider").valueAsNumber], sharp = radios("edges").value === "sharp";
  const curve = auto ? scene.auto.curve : sharp ? stop.sharp : stop.smooth;
  const envelope = rendered(curve);
  return {
    auto,
    sharp,
    stop,
    seconds: auto ? scene.auto.seconds : stop.seconds,
    envelope,
    lower: rendered(curve, "lower"),
    upper: rendered(curve, "upper"),
    carrier: samples.map((sample, i) => sample / envelope[i]),
    hilbert: input("hilbert").checked ? hilbert : null,
    slp: input("slp").checked ? rendered(stop.slp) : null,
    decibels: input("decibels").checked,
    marks: input("marks").value,
    source: radios("source").value,
    dropped: levels.map((_, index) => index).filter((index) => !input(`level${index + 2}`).checked),
  };
}

/** @typedef {ReturnType<typeof chosen>} Choice */

/** @param {Choice} choice */
export function commands({ auto, sharp, stop, marks, source, dropped, hilbert, slp }) {
  const { input, record } = scene.words, timescale = `--timescale ${timeLabel(stop.seconds).replace(" ", "")}`;
  const lines = [`pad demodulate ${input} ${auto ? "--timescale auto" : timescale + (sharp ? " --edges sharp" : "")}`];
  if (hilbert) lines.push(`pad demodulate ${input} --method hilbert -o hilbert`);
  if (slp) lines.push(`pad demodulate ${input} --method slp ${timescale} -o slp`);
  if (marks) lines.push(`pad events ${input} --find ${marks}`);
  if (source === "cascade" && scene.cascade) {
    lines.push(`pad cascade ${input} --timescales ${scene.cascade.map((level) => level.seconds).join(",")}`);
    if (dropped.length) lines.push(`pad combine ${record} --drop ${dropped.map((index) => index + 2).join(",")} -o heard.wav`);
  }
  return lines.join("\n");
}
