/** Ties the controls, the charts and the player together. */

import { chosen, commands, form, setUpControls } from "pad/choices";
import { eventAt, eventBeside, showKey, showRow, spanOf } from "pad/marks";
import { recall, remember } from "pad/memory";
import { View, steerByKeysAndButtons } from "pad/navigation";
import { Player, speed } from "pad/player";
import { element, made, scene, timeLabel } from "pad/scene";
import { drawEvidence, drawSpectrum } from "pad/summaries";
import { Timeline } from "pad/timeline";

for (const part of /** @type {const} */ (["cascade", "spectrum"])) element(part).hidden = !scene[part];
if (speed !== 1) element("speed").textContent = speed < 1 ? `(${+(1 / speed).toPrecision(3)}× slower)` : `(${+speed.toPrecision(3)}× faster)`;
const view = new View(), player = new Player();
setUpControls();
recall(view);
drawEvidence();
if (scene.spectrum) drawSpectrum(scene.spectrum);
const timeline = new Timeline(view, chosen());

function show() {
  const { choice } = timeline;
  const label = choice.flat ? "flat" : `${timeLabel(choice.seconds)} (${+(1 / choice.seconds).toPrecision(3)} Hz)`;
  element("timescale").textContent = label;
  element("slider").setAttribute("aria-valuetext", label);
  const lines = commands(choice).map((pieces) => pieces.flatMap((piece) => [" ", made("span", {}, piece)]).slice(1));
  element("command").replaceChildren(...lines.map((pieces) => made("div", {}, ...pieces)));
  element("copy").textContent = "Copy";
  const warnings = new Set(choice.shown.flatMap((part) => part.warnings));
  element("warnings").replaceChildren(...[...warnings].map((text) => made("li", {}, `Warning: ${text}.`)));
  showKey(choice);
  showRow(choice.marks, timeline.selected);
  timeline.draw();
}

function follow() {
  timeline.showPlayhead(player.position);
  element("play").textContent = player.position === null ? "Play" : "Stop";
  if (player.position !== null) requestAnimationFrame(follow);
}

/** Shows an event's row and plays it. @param {number} index Of the event, or −1 for none. */
function select(index) {
  const { choice } = timeline;
  timeline.selected = index;
  showRow(choice.marks, index);
  if (choice.marks && index >= 0) {
    const [first, last] = spanOf(choice.marks, index);
    view.reveal(first, last);
    player.play(choice, first, last);
    follow();
  }
  timeline.draw();
}

steerByKeysAndButtons(view, {
  playOrStop() {
    if (player.position === null) player.play(timeline.choice, view.visibleSpot ?? view.first, view.last);
    else player.stop();
    follow();
  },
  step: (direction) => select(eventBeside(timeline.choice.marks, timeline.selected, view.visibleSpot ?? view.first, direction)),
});
timeline.onClick = (sample, onEvents) => {
  view.spot = sample;
  select(onEvents ? eventAt(timeline.choice.marks, sample, view.width) : -1);
};
view.addEventListener("change", () => {
  timeline.draw();
  remember(view);
});
form.addEventListener("input", () => {
  const before = timeline.choice;
  timeline.choice = chosen();
  if (timeline.choice.kind !== before.kind) timeline.selected = -1;
  if (timeline.choice.heard !== before.heard) player.change(timeline.choice);
  show();
  remember(view);
});
// The newer clipboard interface is refused inside a notebook's frame.
element("copy").addEventListener("click", () => {
  getSelection()?.selectAllChildren(element("command"));
  element("copy").textContent = document.execCommand("copy") ? "Copied" : "Selected";
});
show();
