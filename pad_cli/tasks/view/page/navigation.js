/** Which samples are in view, and moving that by wheel, touch pad, fingers and keys. */

import { element, samples } from "pad/scene";

const END = Math.max(samples.length - 1, 1), FEWEST = Math.min(12, END);
// A pointer that moves by fewer pixels than this has clicked.
const STILL = 5;

export class View extends EventTarget {
  first = 0;
  last = END;
  /** The sample that was last clicked. @type {number | null} */
  spot = null;

  get visibleSpot() {
    return this.spot !== null && this.first <= this.spot && this.spot < this.last ? this.spot : null;
  }

  get width() {
    return this.last - this.first;
  }

  /** @param {number} first @param {number} width */
  show(first, width) {
    width = Math.min(Math.max(width, FEWEST), END);
    this.first = Math.min(Math.max(first, 0), END - width);
    this.last = this.first + width;
    this.dispatchEvent(new Event("change"));
  }

  /** Puts the spot at the start of a span, and moves only if that is out of view. @param {number} first @param {number} last */
  reveal(first, last) {
    this.spot = first;
    if (last < this.first || first > this.last) this.show((first + last - this.width) / 2, this.width);
  }

  /** @param {number} widths */
  move(widths) {
    this.show(this.first + widths * this.width, this.width);
  }

  /** What is `about` this share of the way across stays where it is. @param {number} factor */
  zoom(factor, about = this.visibleSpot === null ? 0.5 : (this.visibleSpot - this.first) / this.width) {
    const width = Math.min(Math.max(this.width / factor, FEWEST), END);
    this.show(this.first + about * (this.width - width), width);
  }
}

/** @param {HTMLElement} area @param {number} x */
const share = (area, x) => (x - area.getBoundingClientRect().left) / area.clientWidth;

/**
 * Where the wheel does not zoom it scrolls the page. A pinch on a touch pad arrives as the wheel with Ctrl.
 * @param {View} view @param {HTMLElement} area @param {boolean} wheelZooms @param {(sample: number) => void} onClick
 */
export function steer(view, area, wheelZooms, onClick) {
  area.addEventListener("wheel", (event) => {
    const pixels = event.deltaMode ? 30 : 1, sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!sideways && !wheelZooms && !event.ctrlKey) return;
    event.preventDefault();
    if (sideways) view.move((event.deltaX * pixels) / area.clientWidth);
    else view.zoom(Math.exp(-event.deltaY * pixels * (event.ctrlKey ? 0.01 : 0.003)), share(area, event.clientX));
  }, { passive: false });

  /** @type {Map<number, number>} */
  const held = new Map();
  let travelled = 0;
  area.addEventListener("pointerdown", (event) => {
    travelled = held.size * STILL;
    area.setPointerCapture(event.pointerId);
    held.set(event.pointerId, event.clientX);
  });
  area.addEventListener("pointerup", (event) => travelled < STILL && onClick(view.first + share(area, event.clientX) * view.width));
  area.addEventListener("lostpointercapture", (event) => held.delete(event.pointerId));
  area.addEventListener("pointermove", (event) => {
    const before = held.get(event.pointerId), other = [...held].find(([id]) => id !== event.pointerId)?.[1];
    if (before === undefined) return;
    held.set(event.pointerId, event.clientX);
    travelled += Math.abs(event.clientX - before);
    if (other === undefined) view.move((before - event.clientX) / area.clientWidth);
    else view.zoom((Math.abs(event.clientX - other) + 1) / (Math.abs(before - other) + 1), share(area, other));
  });
}

/** @param {View} view @param {HTMLElement} strip */
export function steerFromOverview(view, strip) {
  let grip = 0; // Where the window is held, from its start. Pressed outside, it comes to the pointer by its middle.
  /** @param {PointerEvent} event */
  const drag = (event) => {
    const sample = share(strip, event.clientX) * END;
    if (event.type === "pointerdown") {
      strip.setPointerCapture(event.pointerId);
      grip = view.first <= sample && sample <= view.last ? sample - view.first : view.width / 2;
    }
    if (event.buttons) view.show(sample - grip, view.width);
  };
  strip.addEventListener("pointerdown", drag);
  strip.addEventListener("pointermove", drag);
}

/** @param {View} view @param {{playOrStop: () => void, step: (direction: number) => void}} actions */
export function steerByKeysAndButtons(view, { playOrStop, step }) {
  const closer = () => view.zoom(2), further = () => view.zoom(0.5), all = () => view.zoom(0);
  const buttons = { "zoom-in": closer, "zoom-out": further, "zoom-all": all, play: playOrStop };
  for (const [id, action] of Object.entries(buttons)) element(id).addEventListener("click", action);
  /** @type {Record<string, () => void>} */
  const keys = {
    "+": closer, "=": closer, "-": further, 0: all, " ": playOrStop,
    arrowleft: () => view.move(-0.2), arrowright: () => view.move(0.2),
    home: () => view.show(0, view.width), end: () => view.show(END, view.width),
    n: () => step(1), p: () => step(-1),
  };
  // A control that was reached by Tab keeps its keys. One that was clicked is done with, but for the slider's arrows.
  let tabbed = true;
  document.addEventListener("pointerdown", () => (tabbed = false));
  document.addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target), key = event.key.toLowerCase();
    tabbed ||= key === "tab";
    const travels = /^(arrow|home|end)/.test(key);
    const isTaken = travels ? target.matches(tabbed ? "[type=range], [type=radio]" : "[type=range]") : key === " " && tabbed && target.matches("button, [type=checkbox]");
    if (!Object.hasOwn(keys, key) || event.ctrlKey || event.metaKey || event.altKey || isTaken) return;
    event.preventDefault();
    if (!tabbed && key === " ") target.blur(); // Or it would be pressed again as the key comes up.
    keys[key]();
  });
}
