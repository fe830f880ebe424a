// A reviewer's pages: turning them, the progress bar, and the keyboard.

import { Card } from "./card.js";
import { Outbox } from "./outbox.js";
import { $, element, now } from "./shared.js";

const TASKS = {
  coma: ["Cause or effect", "Pick the option that fits best, given the term's meaning."],
  cost: ["Fill the blank", "Pick the option that fits the blank best. It may or may not be the term."],
  csj: ["Does it make sense?", "Pick True if the sentence makes sense with this meaning of the term, and False if not."],
};
const CHOICES = { 1: 0, 2: 1, 3: 2, 4: 3, n: "none", o: "other" };
const SETTLING_MS = 500; // after a turn, in which the second tap of a double tap would land on the new page

const answered = (item) => item.answer.choice !== null;

export class Pages {
  constructor(session, key) {
    this.outbox = new Outbox(session.id, key, (instead) => this.saved(instead));
    history.scrollRestoration = "manual";
    this.load(session);
    this.outbox.send();
    $("#previous").onclick = () => this.turnTo(this.number - 1);
    $("#next").onclick = () => this.turnTo(this.number + 1);
    addEventListener("popstate", ({ state }) => state && this.show(Math.min(state.page, this.pages.length)));
    addEventListener("keydown", (event) => this.pressed(event));
    addEventListener("beforeunload", (event) => this.outbox.waiting.size && event.preventDefault());
  }

  // Opens the first page with an open question among those from this one on, or else the closing page.
  load({ name, pages, available, answered: times }, from = 0) {
    Object.assign(this, { pages, available, items: pages.flatMap((page) => page.items) });
    for (const item of this.items) {
      const unsent = this.outbox.waiting.get(item.id);
      item.at = times[item.id] ?? 0;
      if (unsent && !(unsent.at < item.at)) Object.assign(item, { answer: unsent, at: unsent.at ?? item.at });
    }
    $("#name").textContent = name;
    $("#translated").hidden = !this.items.some((item) => item.meaning.translation || item.question.translation);
    $("#pages").replaceChildren(
      ...pages.map((_, at) => element("button", { onclick: () => this.turnTo(at) }, `${at + 1}`)),
    );
    const open = pages.findIndex((page, at) => at >= from && !page.items.every(answered));
    this.show(open < 0 ? pages.length : open);
    history.replaceState({ page: this.number }, "");
  }

  // Each turn enters the history, so that the browser's Back button turns back and does not leave the site.
  turnTo(number) {
    if (number < 0 || number > this.pages.length || number === this.number) return;
    history.pushState({ page: number }, "");
    this.show(number);
  }

  send(item) {
    item.at = Math.max(now(), item.at + 1);
    this.outbox.put(item.id, { ...item.answer, at: item.at });
  }

  show(number) {
    const page = this.pages[(this.number = number)];
    $("#work").classList.add("turning");
    clearTimeout(this.settling);
    this.settling = setTimeout(() => $("#work").classList.remove("turning"), SETTLING_MS);
    this.cards = page?.items.map((item) => new Card(item, page.task, () => this.send(item))) ?? [];
    this.cards.forEach((card, at) => card.node.addEventListener("focusin", () => this.mark(at)));
    $("#items").replaceChildren(...this.cards.map((card) => card.node));
    $("#sheet").hidden = $("#next").hidden = !page;
    $("#end").hidden = !!page;
    $("#personal").open = !page;
    $("#previous").disabled = number === 0;
    $("#next").textContent = number + 1 < this.pages.length ? "Next page" : "Finish";
    [$("#task").textContent, $("#instruction").textContent] = TASKS[page?.task] ?? [];
    $("#more").hidden = !this.available;
    Object.assign($("#more").elements.count, { max: this.available, value: Math.min(this.available, 10) });
    this.showProgress();
    this.mark(Math.max(0, this.cards.findIndex((card) => !answered(card.item))));
    this.cards[this.current]?.node.focus({ preventScroll: true });
    scrollTo(0, 0);
    if (this.current) this.moveTo(this.current);
  }

  mark(position) {
    this.current = position;
    this.cards.forEach((card, at) => card.node.classList.toggle("current", at === position));
  }

  // After the last item comes the button, so that one key too many changes no answer.
  moveTo(position) {
    this.mark(Math.max(0, Math.min(position, this.cards.length)));
    const node = this.cards[this.current]?.node ?? $("#next");
    node.focus({ preventScroll: true });
    node.scrollIntoView({ block: "nearest" });
  }

  pressed(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    if (event.target.matches("input:not([type=checkbox])")) {
      if (key === "enter" && event.target.closest(".item") && !event.isComposing) this.moveTo(this.current + 1);
      else return;
    } else if (key === "arrowdown" || key === "j") this.moveTo(this.current + 1);
    else if (key === "arrowup" || key === "k") this.moveTo(this.current - 1);
    else if (key === "arrowright") this.turnTo(this.number + 1);
    else if (key === "arrowleft") this.turnTo(this.number - 1);
    else if (event.repeat || !this.answerBy(key)) return;
    event.preventDefault();
  }

  answerBy(key) {
    if ($("#work").matches(".turning")) return false;
    if (key === "u") return this.undo();
    const card = this.cards[this.current];
    const choice = key === "backspace" || key === "delete" ? null : CHOICES[key];
    if (!card || (choice !== null && !card.buttons.has(choice))) return false;
    const several = card.item.answer.choice === "other";
    if (several && typeof choice === "number") {
      card.tick(choice);
    } else {
      card.choose(several && choice === "other" ? null : choice);
      this.moveTo(this.current + (choice !== null && choice !== "other"));
    }
    return true;
  }

  // The latest change on this page.
  undo() {
    const [card] = this.cards.filter((card) => !card.changed.hidden).sort((a, b) => b.item.at - a.item.at);
    card?.undo();
    if (card) this.moveTo(this.cards.indexOf(card));
    return !!card;
  }

  saved(instead) {
    const item = this.items.find(({ id }) => id === instead?.id);
    if (item) {
      const before = instead.at && answered(item) ? item.answer : null; // a later answer came from elsewhere
      Object.assign(item, { answer: instead.answer, at: instead.at, before });
      this.cards.forEach((card) => card.show());
    }
    this.showProgress();
  }

  showProgress() {
    const { waiting, failing } = this.outbox;
    const [done, all] = [this.items.filter(answered).length, this.items.length];
    Object.assign($("progress"), { max: all || 1, value: done });
    $("#count").textContent = `${done} of ${all} answered`;
    $("#saving").textContent = failing ? `${waiting.size} not saved yet` : waiting.size ? "Saving…" : "All saved";
    $("#saving").className = failing ? "failing" : "";
    const unsent = this.items.filter(({ id }) => waiting.has(id)).map(({ term }) => term);
    $("#unsent").hidden = !($("#closing").hidden = !!waiting.size);
    $("#unsent").textContent =
      `Keep this page open. Answers that have not reached the server yet: ${waiting.size} ` +
      `(on ${[...new Set(unsent)].join(", ")}). They are sent as soon as it can be reached.`;
    $("#outcome").textContent = `Thank you. You answered ${done} of ${all} questions.`;
    [...$("#pages").children].forEach((button, at) => {
      button.classList.toggle("done", this.pages[at].items.every(answered));
      button.setAttribute("aria-current", at === this.number && "page");
    });
  }
}
