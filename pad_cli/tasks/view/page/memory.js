/** The choices and the zoom are kept in the address, so that a reload or a bookmark comes back to them. */

import { form } from "pad/choices";

// Browsers limit how often an address may change.
const SETTLED_MS = 300;
let pending = 0;

/** @param {import("pad/navigation").View} view */
export function remember(view) {
  if (location.href.startsWith("about:")) return; // A notebook's frame has no address of its own.
  const state = new URLSearchParams({ first: view.first.toFixed(1), width: view.width.toFixed(1) });
  new FormData(form).forEach((value, name) => state.set(name, `${value}`));
  clearTimeout(pending);
  pending = setTimeout(() => history.replaceState(null, "", `#${state}`), SETTLED_MS);
}

/** @param {import("pad/navigation").View} view */
export function recall(view) {
  const state = new URLSearchParams(location.hash.slice(1));
  if (!state.has("width")) return;
  for (const control of form.querySelectorAll("input")) {
    const value = state.get(control.name);
    if (control.type === "range") control.value = value ?? control.value;
    else if (control.type === "checkbox") control.checked = value !== null;
    else if (control.value === value) control.checked = true;
  }
  view.show(Number(state.get("first")) || 0, Number(state.get("width")) || Infinity);
}
