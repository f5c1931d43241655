/** Ties the controls, the charts and the player together. */

import { chosen, commands, form, setUpControls } from "pad/choices";
import { View, steerByKeysAndButtons } from "pad/navigation";
import { Player, speed } from "pad/player";
import { element, scene, timeLabel } from "pad/scene";
import { drawEvidence, drawSpectrum } from "pad/summaries";
import { Timeline } from "pad/timeline";

for (const part of /** @type {const} */ (["cascade", "bands", "spectrum"])) element(part).hidden = !scene[part];
if (speed !== 1) element("speed").textContent = speed < 1 ? `(${+(1 / speed).toPrecision(3)}× slower)` : `(${+speed.toPrecision(3)}× faster)`;
setUpControls();
drawEvidence();
if (scene.spectrum) drawSpectrum(scene.spectrum);
const view = new View(), player = new Player(), timeline = new Timeline(view, chosen());

function show() {
  const { seconds, auto } = timeline.choice;
  const label = auto && scene.auto.flat ? "flat" : `${timeLabel(seconds)} (${+(1 / seconds).toPrecision(3)} Hz)`;
  element("timescale").textContent = label;
  element("slider").setAttribute("aria-valuetext", label);
  element("command").textContent = commands(timeline.choice);
  element("copy").textContent = "Copy";
  timeline.draw();
}

function follow() {
  timeline.showPlayhead(player.position);
  element("play").textContent = player.position === null ? "Play" : "Stop";
  if (player.position !== null) requestAnimationFrame(follow);
}

steerByKeysAndButtons(view, () => {
  if (player.position === null) player.play(timeline.choice, view.first, view.last);
  else player.stop();
  follow();
});
view.addEventListener("change", () => timeline.draw());
form.addEventListener("input", () => {
  timeline.choice = chosen();
  player.change(timeline.choice);
  show();
});
element("copy").addEventListener("click", () => {
  getSelection()?.selectAllChildren(element("command"));
  // The newer clipboard interface is refused inside a notebook's frame.
  element("copy").textContent = document.execCommand("copy") ? "Copied" : "Selected";
});
show();
