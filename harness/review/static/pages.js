// A reviewer's pages: turning them, the progress bar, and the keyboard.

import { Card } from "./card.js";
import { Outbox } from "./outbox.js";
import { $, element } from "./shared.js";

const TASKS = {
  coma: ["Cause or effect", "Pick the option that fits best, given the term's meaning."],
  cost: ["Fill the blank", "Pick the option that fits the blank best. It may or may not be the term."],
  csj: ["Does it make sense?", "Pick True if the sentence makes sense with this meaning of the term, and False if not."],
};
const CHOICES = { 1: 0, 2: 1, 3: 2, 4: 3, n: "none", o: "other" };

const answered = (item) => item.answer.choice !== null;

export class Pages {
  constructor(session, key) {
    this.outbox = new Outbox(session.id, key, (refused) => this.saved(refused));
    this.load(session);
    this.outbox.send();
    $("#previous").onclick = () => this.turnTo(this.number - 1);
    $("#next").onclick = () => this.turnTo(this.number + 1);
    addEventListener("keydown", (event) => this.pressed(event));
    addEventListener("beforeunload", (event) => this.outbox.waiting.size && event.preventDefault());
  }

  // Opens the first page with an open question among those from this one on, or else the closing page.
  load({ name, pages, available }, from = 0) {
    Object.assign(this, { pages, available, items: pages.flatMap((page) => page.items) });
    for (const item of this.items) item.answer = this.outbox.waiting.get(item.id) ?? item.answer;
    $("#name").textContent = name;
    $("#translated").hidden = !this.items.some((item) => item.meaning.translation || item.question.translation);
    $("#pages").replaceChildren(
      ...pages.map((_, at) => element("button", { onclick: () => this.turnTo(at) }, `${at + 1}`)),
    );
    const open = pages.findIndex((page, at) => at >= from && !page.items.every(answered));
    this.turnTo(open < 0 ? pages.length : open);
  }

  turnTo(number) {
    if (number < 0 || number > this.pages.length) return;
    const page = this.pages[(this.number = number)];
    const send = (item) => this.outbox.put(item.id, item.answer);
    this.cards = page?.items.map((item) => new Card(item, page.task, send)) ?? [];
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

  saved(refused) {
    const item = this.items.find(({ id }) => id === refused);
    if (item) {
      item.answer = { choice: null };
      this.cards.forEach((card) => card.show());
    }
    this.showProgress();
  }

  showProgress() {
    const { waiting, failing } = this.outbox;
    const [done, all] = [this.items.filter(answered).length, this.items.length];
    Object.assign($("progress"), { max: all || 1, value: done });
    $("#count").textContent = `${done} of ${all} answered`;
    $("#saving").textContent = failing ? `${waiting.size} not saved yet, retrying…` : waiting.size ? "Saving…" : "All saved";
    $("#saving").className = failing ? "failing" : "";
    $("#outcome").textContent = `Thank you. You answered ${done} of ${all} questions.`;
    [...$("#pages").children].forEach((button, at) => {
      button.classList.toggle("done", this.pages[at].items.every(answered));
      button.setAttribute("aria-current", at === this.number && "page");
    });
  }
}
