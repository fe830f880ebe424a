// A reviewer's pages: turning them, the progress bar, and the keyboard.

import { Card } from "./card.js";
import { coverScreen, isOnScreen, isSettling } from "./guard.js";
import { Outbox } from "./outbox.js";
import { $, call, element, now } from "./shared.js";

const TASKS = {
  coma: ["Cause or effect", "Pick the option that fits best, given the term's meaning."],
  cost: ["Fill the blank", "Pick the option that fits the blank best. It may or may not be the term."],
  csj: ["Does it make sense?", "Pick True if the sentence makes sense with this meaning of the term, and False if not."],
};
const CHOICES = { 1: 0, 2: 1, 3: 2, 4: 3, n: "none", o: "other" };

const answered = (item) => item.answer.choice !== null;

export class Pages {
  constructor(session, key) {
    this.outbox = new Outbox(session.id, key, () => this.update());
    this.key = key;
    history.scrollRestoration = "manual";
    this.load(session);
    this.outbox.send();
    $("#previous").onclick = () => this.turnTo(this.number - 1);
    $("#next").onclick = () => this.turnTo(this.number + 1);
    addEventListener("popstate", ({ state }) => state && this.show(Math.min(state.page, this.pages.length)));
    addEventListener("keydown", (event) => this.pressed(event));
    addEventListener("beforeunload", (event) => this.outbox.having("waiting").length && event.preventDefault());
    addEventListener("focus", () => this.refresh());
    $("#refused button").onclick = () => this.outbox.dismissRefusals();
  }

  // Opens the first page with an open question among those from this one on, or else the closing page.
  load({ name, pages, available, answered: times }, from = 0) {
    Object.assign(this, { pages, available, items: pages.flatMap((page) => page.items) });
    for (const item of this.items) item.at = times[item.id] ?? 0;
    this.takeFromOutbox();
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
    this.outbox.put(item);
  }

  show(number) {
    const page = this.pages[(this.number = number)];
    coverScreen();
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
    if (isSettling()) return false;
    if (key === "u") return this.undo();
    const card = this.cards[this.current];
    const choice = key === "backspace" || key === "delete" ? null : CHOICES[key];
    if (!card || (choice !== null && !card.buttons.has(choice))) return false;
    if (!isOnScreen(card.node)) {
      // The reviewer has scrolled away, and may mean any item in sight. The key only marks the first of them.
      const inSight = this.cards.findIndex(({ node }) => isOnScreen(node));
      this.moveTo(inSight < 0 ? this.current : inSight);
      return true;
    }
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

  // Takes an answer that was given later than the one shown, in another tab or on another device.
  take(item, { at, ...answer }) {
    if (!(at > item.at)) return;
    if (answered(item) && item.answer.choice !== answer.choice) coverScreen(); // the line that says so moves the rest
    Object.assign(item, { before: answered(item) ? item.answer : null, answer, at });
  }

  takeFromOutbox() {
    const latest = this.outbox.latest();
    for (const item of this.items) {
      const { state, answer } = latest.get(item.id) ?? {};
      if (state === "refused" && answer.at === item.at) {
        Object.assign(item, { before: null, answer: { choice: null }, at: 0 });
        this.refresh(); // the server may hold an earlier answer
      } else if (state && state !== "refused") {
        this.take(item, answer);
      }
    }
  }

  // Fetches the answers that other devices gave. If that fails, the page stays as it is.
  async refresh() {
    const session = await call("GET", "session", this.key).catch(() => null);
    const saved = new Map(session?.pages.flatMap((page) => page.items).map(({ id, answer }) => [id, answer]));
    for (const item of this.items) this.take(item, { ...saved.get(item.id), at: session?.answered[item.id] });
    this.update();
  }

  update() {
    this.takeFromOutbox();
    this.cards.forEach((card) => card.show());
    this.showProgress();
  }

  showProgress() {
    const [waiting, refused] = ["waiting", "refused"].map((state) => this.outbox.having(state));
    const [done, all] = [this.items.filter(answered).length, this.items.length];
    Object.assign($("progress"), { max: all || 1, value: done });
    $("#count").textContent = `${done} of ${all} answered`;
    const trouble = [
      waiting.length && this.outbox.failure && `${waiting.length} not saved yet`,
      refused.length && `${refused.length} refused`,
    ].filter(Boolean);
    $("#saving").textContent = trouble.join(", ") || (waiting.length ? "Saving…" : "All saved");
    $("#saving").className = trouble.length ? "failing" : "";
    const terms = [...new Set(waiting.flatMap(({ term }) => term ?? []))].join(", ");
    $("#unsent").hidden = !waiting.length;
    $("#closing").hidden = !!(waiting.length || refused.length);
    $("#unsent").textContent =
      `Keep this page open. Answers that have not reached the server yet: ${waiting.length}` +
      `${terms && ` (on ${terms})`}. They are sent as soon as it can be reached.`;
    this.showRefusals(refused);
    $("#outcome").textContent = `Thank you. You answered ${done} of ${all} questions.`;
    [...$("#pages").children].forEach((button, at) => {
      button.classList.toggle("done", this.pages[at].items.every(answered));
      button.setAttribute("aria-current", at === this.number && "page");
    });
  }

  showRefusals(refused) {
    if (refused.length !== $("#refused ul").children.length) coverScreen(); // the list moves all that is below it
    $("#refused").hidden = !refused.length;
    $("#refused ul").replaceChildren(
      ...refused.map(({ term, question, reason }) =>
        element("li", {}, element("bdi", {}, term && `${term}: ${question}`), element("p", { className: "faint" }, reason)),
      ),
    );
  }
}
