/** Which samples are in view, and moving that by wheel, touch pad, fingers and keys. */

import { element, samples } from "pad/scene";

const END = Math.max(samples.length - 1, 1), FEWEST = Math.min(12, END);

export class View extends EventTarget {
  first = 0;
  last = END;

  get width() {
    return this.last - this.first;
  }

  /** @param {number} first @param {number} width */
  show(first, width) {
    this.first = Math.min(Math.max(first, 0), END - width);
    this.last = this.first + width;
    this.dispatchEvent(new Event("change"));
  }

  /** @param {number} widths */
  move(widths) {
    this.show(this.first + widths * this.width, this.width);
  }

  /** What is `about` this share of the way across stays where it is. @param {number} factor */
  zoom(factor, about = 0.5) {
    const width = Math.min(Math.max(this.width / factor, FEWEST), END);
    this.show(this.first + about * (this.width - width), width);
  }
}

/** @param {HTMLElement} area @param {number} x */
const share = (area, x) => (x - area.getBoundingClientRect().left) / area.clientWidth;

/**
 * Where the wheel does not zoom it scrolls the page. A pinch on a touch pad arrives as the wheel with Ctrl.
 * @param {View} view @param {HTMLElement} area @param {boolean} wheelZooms
 */
export function steer(view, area, wheelZooms) {
  area.addEventListener("wheel", (event) => {
    const pixels = event.deltaMode ? 30 : 1, sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!sideways && !wheelZooms && !event.ctrlKey) return;
    event.preventDefault();
    if (sideways) view.move((event.deltaX * pixels) / area.clientWidth);
    else view.zoom(Math.exp(-event.deltaY * pixels * (event.ctrlKey ? 0.01 : 0.003)), share(area, event.clientX));
  }, { passive: false });

  /** @type {Map<number, number>} */
  const held = new Map();
  area.addEventListener("pointerdown", (event) => {
    area.setPointerCapture(event.pointerId);
    held.set(event.pointerId, event.clientX);
  });
  area.addEventListener("lostpointercapture", (event) => held.delete(event.pointerId));
  area.addEventListener("pointermove", (event) => {
    const before = held.get(event.pointerId), other = [...held].find(([id]) => id !== event.pointerId)?.[1];
    if (before === undefined) return;
    held.set(event.pointerId, event.clientX);
    if (other === undefined) view.move((before - event.clientX) / area.clientWidth);
    else view.zoom((Math.abs(event.clientX - other) + 1) / (Math.abs(before - other) + 1), share(area, other));
  });
}

/** @param {View} view @param {HTMLElement} strip */
export function steerFromOverview(view, strip) {
  /** @param {PointerEvent} event */
  const centre = (event) => {
    if (event.type === "pointerdown") strip.setPointerCapture(event.pointerId);
    if (event.buttons) view.show(share(strip, event.clientX) * END - view.width / 2, view.width);
  };
  strip.addEventListener("pointerdown", centre);
  strip.addEventListener("pointermove", centre);
}

/** @param {View} view @param {() => void} playOrStop */
export function steerByKeysAndButtons(view, playOrStop) {
  const closer = () => view.zoom(2), further = () => view.zoom(0.5), all = () => view.zoom(0);
  const buttons = { "zoom-in": closer, "zoom-out": further, "zoom-all": all, play: playOrStop };
  for (const [id, action] of Object.entries(buttons)) element(id).addEventListener("click", action);
  /** @type {Record<string, () => void>} */
  const keys = { "+": closer, "=": closer, "-": further, 0: all, " ": playOrStop };
  Object.assign(keys, { ArrowLeft: () => view.move(-0.2), ArrowRight: () => view.move(0.2) });
  document.addEventListener("keydown", (event) => {
    const target = /** @type {Element} */ (event.target);
    const itsOwn = event.key === " " ? "button, select, [type=checkbox]" : event.key.startsWith("Arrow") ? "input, select" : "select";
    if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey || target.matches(itsOwn)) return;
    event.preventDefault();
    keys[event.key]();
  });
}
