// One item on the page.

import { element } from "./shared.js";

const ASKS = { cause: "What is the likeliest cause?", effect: "What is the likeliest effect?" };
const ESCAPES = [
  ["none", "N", "None", "nothing fits"],
  ["other", "O", "Other", "several fit"],
];

const line = (className, text) => text && element("span", { className, dir: "auto" }, text);
// The original has no direction of its own, so that it gives one to the element around it.
const translated = ({ text, translation }) => [
  element("span", { className: "original" }, text),
  line("translation", translation),
];

export class Card {
  constructor(item, task, onAnswer) {
    Object.assign(this, { item, onAnswer, buttons: new Map() });
    const options = item.options.map((option, at) => this.button(at, `${at + 1}`, translated(option)));
    const escapes = (task === "csj" ? [] : ESCAPES).map(([choice, key, name, hint]) =>
      this.button(choice, key, [line("original", name), line("faint", hint)]),
    );
    this.ticks = item.options.map((_, at) => element("input", { type: "checkbox", onchange: () => this.tick(at) }));
    this.comment = element("input", { maxLength: 1000, dir: "auto" });
    this.comment.oninput = () => this.amend({ comment: this.comment.value });
    this.change = element("span", { role: "status" });
    this.undoing = element("button", { onclick: () => this.undo() }, element("kbd", { ariaHidden: "true" }, "U"), "Undo");
    this.changed = element("p", { className: "changed" }, this.change, this.undoing);
    this.other = element(
      "fieldset",
      {},
      element("legend", {}, "Which options fit?"),
      ...item.options.map(({ text }, at) => element("label", { className: "tick" }, this.ticks[at], line("", text))),
      element("label", {}, "Comment (optional)", this.comment),
    );
    this.node = element(
      "article",
      { className: "card item", tabIndex: -1 },
      element("p", { className: "sense", dir: "auto" }, element("bdi", {}, item.term), " ", ...translated(item.meaning)),
      element("p", { className: "question", dir: "auto" }, ...translated(item.question)),
      item.split && element("p", { className: "faint" }, ASKS[item.split]),
      element("div", { className: `options ${task}` }, ...options),
      escapes.length && element("div", { className: "escapes" }, ...escapes),
      this.other,
      this.changed,
    );
    this.show();
  }

  button(choice, key, content) {
    const onclick = () => this.choose(this.item.answer.choice === choice ? null : choice);
    const label = element("span", { className: "label" }, ...content);
    const button = element("button", { onclick, dir: "auto" }, element("kbd", { ariaHidden: "true" }, key), label);
    this.buttons.set(choice, button);
    return button;
  }

  // A stray tap or key must not pass unseen, so the answer that it replaces is kept and shown.
  choose(choice) {
    const { answer } = this.item;
    if (answer.choice === choice) return;
    this.item.before = answer.choice === null ? this.item.before : answer;
    this.give(choice === "other" ? { choice, fitting: [], comment: "" } : { choice });
  }

  undo() {
    const { before } = this.item;
    this.item.before = null;
    if (before) this.give(before);
  }

  tick(position) {
    const { fitting } = this.item.answer;
    this.amend({ fitting: fitting.includes(position) ? fitting.filter((at) => at !== position) : [...fitting, position] });
  }

  amend(change) {
    this.give({ ...this.item.answer, ...change });
  }

  give(answer) {
    this.item.answer = answer;
    this.show();
    this.onAnswer(this.item);
  }

  show() {
    const { choice, fitting = [], comment = "" } = this.item.answer;
    for (const [own, button] of this.buttons) button.setAttribute("aria-pressed", own === choice);
    this.ticks.forEach((box, at) => (box.checked = fitting.includes(at)));
    if (this.comment.value !== comment) this.comment.value = comment;
    this.other.hidden = choice !== "other";
    const { before } = this.item;
    this.changed.hidden = !before || before.choice === choice;
    if (this.changed.hidden) return;
    const earlier = element("bdi", {}, this.buttons.get(before.choice).querySelector(".original").textContent);
    this.change.replaceChildren(choice === null ? "Cleared. It was: " : "Changed. It was: ", earlier);
  }
}
