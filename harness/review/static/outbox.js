// Answers on their way to the server. Each bears the time when it was given, so the latest stays, whichever tab
// sends first. They wait in the browser's storage until acknowledged, so an outage or a closed tab loses none.

import { call, complain, kept } from "./shared.js";

const RETRY_MS = 1500;

export class Outbox {
  constructor(reviewer, key, onChange) {
    this.storage = kept(localStorage, `outbox/${reviewer}`);
    this.waiting = this.stored();
    Object.assign(this, { key, onChange, sending: false, failing: false });
  }

  put(id, answer) {
    this.waiting.set(id, answer);
    this.store((stored) => stored.set(id, answer));
    this.onChange();
    this.send();
  }

  async send() {
    if (this.sending) return;
    this.sending = true;
    while (this.waiting.size) {
      const [[id, answer]] = this.waiting;
      try {
        const { saved, ...newer } = await call("PUT", `answers/${id}`, this.key, answer);
        this.settle(id, answer, !saved && newer);
      } catch (error) {
        if (error.status) complain(`An answer was not saved. ${error.message}`);
        if ([400, 404].includes(error.status)) {
          this.settle(id, answer, { answer: { choice: null }, at: 0 });
        } else {
          this.failing = true;
          this.onChange();
          await new Promise((resume) => setTimeout(resume, RETRY_MS));
        }
      }
    }
    this.sending = false;
  }

  // `instead` is what the server has, if that is not this answer.
  settle(id, answer, instead) {
    if (this.waiting.get(id) === answer) this.waiting.delete(id);
    this.store((stored) => JSON.stringify(stored.get(id)) === JSON.stringify(answer) && stored.delete(id));
    if (this.failing && instead.at !== 0) complain("");
    this.failing = false;
    this.onChange(instead && !this.waiting.has(id) && { id, ...instead });
  }

  stored() {
    return new Map(JSON.parse(this.storage.get() ?? "[]"));
  }

  // Another tab may have answers waiting there too.
  store(change) {
    const stored = this.stored();
    change(stored);
    this.storage.set(stored.size && JSON.stringify([...stored]));
  }
}
