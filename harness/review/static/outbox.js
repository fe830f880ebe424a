// Answers on their way to the server. The browser's storage is their only state, so all tabs see the same, any tab
// sends what waits, and an outage or a closed tab loses none. Each answer bears the time when it was given, and the
// latest stays. Each also has a storage key of its own, so that no tab can overwrite what another has just added.

import { call, complain, kept, storageKey } from "./shared.js";

const RETRY_MS = 1500;

// An entry is {id, term, question, answer, state, reason}. Its state is "waiting", "saved" or "refused".
export class Outbox {
  constructor(reviewer, key, onChange) {
    Object.assign(this, { key, onChange, prefix: storageKey(`outbox/${reviewer}/`), sending: false, failure: "" });
    // A stored outbox may also be one list of answers.
    const list = kept(localStorage, `outbox/${reviewer}`);
    for (const [id, answer] of JSON.parse(list.get() ?? "[]")) this.write({ id, answer, state: "waiting" });
    list.set(null);
    this.having("saved").forEach((entry) => this.forget(entry)); // the session that was just loaded has them
    addEventListener("storage", () => this.changed());
  }

  put({ id, term, question, answer, at }) {
    this.write({ id, term, question: question.text, answer: { ...answer, at }, state: "waiting" });
    this.changed();
  }

  dismissRefusals() {
    this.having("refused").forEach((entry) => this.forget(entry));
    this.changed();
  }

  // Each item's latest entry, by the item's id.
  latest() {
    const entries = this.keys("").flatMap((key) => JSON.parse(localStorage.getItem(key)) ?? []);
    return new Map(entries.sort((a, b) => a.answer.at - b.answer.at).map((entry) => [entry.id, entry]));
  }

  having(state) {
    return [...this.latest().values()].filter((entry) => entry.state === state);
  }

  changed() {
    this.onChange();
    this.send();
  }

  async send() {
    if (this.sending) return;
    this.sending = true;
    for (let entry; ([entry] = this.having("waiting")).length; ) {
      const failure = await this.deliver(entry);
      if (failure !== this.failure) complain(failure && `Your answers wait in this browser. ${failure}`);
      this.failure = failure;
      this.onChange();
      if (failure) await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
    if (this.failure) complain(""); // another tab has sent them
    Object.assign(this, { sending: false, failure: "" });
  }

  // Returns why the answer must go on waiting, if it must. Only the site's own refusal ends the wait unsaved.
  async deliver(entry) {
    try {
      const { saved, answer, at } = await call("PUT", `answers/${entry.id}`, this.key, entry.answer);
      this.write({ ...entry, state: "saved", answer: saved ? entry.answer : { ...answer, at } });
    } catch (error) {
      if (![400, 404].includes(error.status)) return error.message;
      this.write({ ...entry, state: "refused", reason: error.message });
    }
    return "";
  }

  write(entry) {
    localStorage.setItem(`${this.prefix}${entry.id}/${entry.answer.at}`, JSON.stringify(entry));
    this.forget({ id: entry.id, answer: { at: entry.answer.at - 1 } });
  }

  // Removes this entry, and the earlier ones for its item.
  forget({ id, answer }) {
    for (const key of this.keys(`${id}/`)) if (Number(key.split("/").pop()) <= answer.at) localStorage.removeItem(key);
  }

  keys(start) {
    return Object.keys(localStorage).filter((key) => key.startsWith(this.prefix + start));
  }
}
