/** Playing what is in view, at a safe level. */

import { original, rms, samples, scene } from "pad/scene";

// Every source is played 26 dB below full scale on average, or lower if its peak would pass the second of these.
const RMS = 0.05, LOUDEST = 0.5;
const FADE_S = 0.005;
// Ultrasound is slowed into hearing. Browsers play nothing below 8 kHz, so slower signals are sped up.
const RATE = scene.rate > 96000 ? Math.min(scene.rate / 10, 96000) : Math.max(scene.rate, 8000);
export const speed = RATE / scene.rate;

const gaussian = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());

/** @param {import("pad/choices").Choice} choice */
function soundOf({ source, sound, carrier, envelope }) {
  const heard = source === "noise" ? envelope.map((value) => value * gaussian()) : { original, carrier }[source] ?? sound;
  const peak = heard.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const gain = samples.some(Boolean) && peak ? Math.min(RMS / rms(heard), LOUDEST / peak) : 0;
  return heard.map((value) => gain * value);
}

export class Player {
  /** @type {AudioContext | undefined} */
  #context;
  /** @type {{node: AudioBufferSourceNode, fader: GainNode, began: number, first: number, last: number} | undefined} */
  #playing;

  /** The sample that is being heard, or null. */
  get position() {
    if (!this.#playing || !this.#context) return null;
    return this.#playing.first + (this.#context.currentTime - this.#playing.began) * RATE;
  }

  /** @param {import("pad/choices").Choice} choice @param {number} first @param {number} last */
  play(choice, first, last) {
    this.stop();
    const sound = soundOf(choice).slice(Math.floor(first), Math.ceil(last) + 1);
    if (!sound.length) return;
    const context = (this.#context ??= new AudioContext());
    const buffer = context.createBuffer(1, sound.length, RATE);
    buffer.copyToChannel(sound, 0);
    const node = new AudioBufferSourceNode(context, { buffer }), fader = new GainNode(context);
    const began = context.currentTime, fade = Math.min(FADE_S, buffer.duration / 2);
    fader.gain.setValueAtTime(0, began).linearRampToValueAtTime(1, began + fade);
    fader.gain.setValueAtTime(1, began + buffer.duration - fade).linearRampToValueAtTime(0, began + buffer.duration);
    node.connect(fader).connect(context.destination);
    node.onended = () => {
      if (this.#playing?.node === node) this.#playing = undefined;
    };
    node.start(began);
    this.#playing = { node, fader, began, first, last };
  }

  /** Go on from the same place with another sound. @param {import("pad/choices").Choice} choice */
  change(choice) {
    if (this.#playing) this.play(choice, this.position ?? 0, this.#playing.last);
  }

  stop() {
    if (!this.#playing || !this.#context) return;
    const { node, fader } = this.#playing, now = this.#context.currentTime;
    fader.gain.cancelScheduledValues(now).setTargetAtTime(0, now, FADE_S / 3);
    node.stop(now + 2 * FADE_S);
    this.#playing = undefined;
  }
}
