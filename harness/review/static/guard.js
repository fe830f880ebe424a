// The one guard against input that was not meant: a press on something that has only just moved under the finger,
// and a key for an item that the reviewer cannot see.

const SETTLING_MS = 500; // the second tap of a double tap comes within this time
const FINGER = 56; // pixels
const CONTROLS = "button, summary, .tick, [type=checkbox], #problem";

// Lays an invisible sheet over a part of the screen for a moment, so that presses there reach nothing.
export function cover({ left, top, width, height }) {
  const sheet = Object.assign(document.createElement("div"), { className: "cover" });
  Object.assign(sheet.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
  sheet.onmousedown = (event) => event.preventDefault(); // the focus stays where it is
  sheet.onclick = coverFinger; // for a third tap
  document.body.append(sheet);
  setTimeout(() => sheet.remove(), SETTLING_MS);
  return sheet;
}

// For a new page, on which keys must wait too.
export function coverScreen() {
  cover({ left: 0, top: 0, width: innerWidth, height: innerHeight }).classList.add("whole");
}

export const isSettling = () => !!document.querySelector(".cover.whole");

// Whether at least half of it shows below the header. One that is taller than the screen must fill half of that.
export function isOnScreen(node) {
  const { top, bottom, height } = node.getBoundingClientRect();
  const edge = document.querySelector("header").offsetHeight;
  return height > 0 && Math.min(bottom, innerHeight) - Math.max(top, edge) >= Math.min(height, innerHeight - edge) / 2;
}

function coverFinger({ clientX, clientY }) {
  cover({ left: clientX - FINGER / 2, top: clientY - FINGER / 2, width: FINGER, height: FINGER });
}

function clicked(event) {
  const item = event.target.closest(".item");
  if (event.detail) {
    if (event.target.closest(CONTROLS)) coverFinger(event);
  } else if (item && !event.pointerType && !isOnScreen(event.target)) {
    // Space or Enter has pressed a control that kept the focus while it was scrolled away.
    event.preventDefault();
    event.stopPropagation();
  }
}

addEventListener("click", clicked, true);
// A held key would select and clear an option by turns.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault(), true);
