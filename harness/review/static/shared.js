// What the reviewers' page and the owner's have in common.

import { cover } from "./guard.js";

const SITE = document.documentElement.dataset.site;

export const $ = (selector) => document.querySelector(selector);

// Strings become text nodes, so nothing from a benchmark is ever read as markup.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

// Named by site, since the next benchmark may be served on the same port.
export const storageKey = (name) => `${SITE}/${name}`;

export function kept(storage, name) {
  const key = storageKey(name);
  return {
    get: () => storage.getItem(key),
    set: (value) => (value ? storage.setItem(key, value) : storage.removeItem(key)),
  };
}

// Takes a secret out of the address bar.
export function fromLink(name) {
  const value = new URLSearchParams(location.hash.slice(1)).get(name);
  if (value) history.replaceState(null, "", location.pathname);
  return value;
}

// People paste either the secret or the whole link.
export const pasted = (text) => text.trim().split("=").pop();

// Answers go by the server's clock, since a device's own may be wrong.
let clockError = 0;
export const now = () => Date.now() + clockError;

// An error has a `status` only if this site refused. A proxy's reply, whatever it says, means that it was not reached.
export async function call(method, path, secret, body) {
  let response, reply;
  try {
    response = await fetch(`api/${path}`, {
      method,
      headers: { Authorization: `Bearer ${encodeURIComponent(secret ?? "")}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout?.(30000),
    });
    if (response.headers.get("X-Site") === SITE) reply = await response.json();
  } catch {
    // There is no reply.
  }
  if (!reply) throw new Error("The server cannot be reached.");
  clockError = response.headers.get("X-Now") - Date.now();
  if (response.ok) return reply;
  throw Object.assign(new Error(reply.error), { status: response.status });
}

export function complain(message) {
  if (!message && !$("#problem").hidden) cover($("#problem").getBoundingClientRect());
  $("#problem").textContent = message;
  $("#problem").hidden = !message;
}

export async function attempt(action) {
  complain("");
  try {
    await action();
  } catch (error) {
    complain(error.message);
  }
}

// Fills the page. If that fails for any reason but a wrong secret, the page offers to try again.
export function start(action) {
  $("#retry button").onclick = () => start(action);
  $("#retry").hidden = true;
  attempt(() =>
    action().catch((error) => {
      $("#retry").hidden = error.status === 401;
      throw error;
    }),
  );
}

// A form takes no second submission while the first is on its way.
export function onSubmit(selector, action) {
  $(selector).onsubmit = async (event) => {
    event.preventDefault();
    const button = event.target.querySelector("button");
    button.disabled = true;
    await attempt(() => action(event.target.elements));
    button.disabled = false;
  };
}

$("#problem").onclick = () => complain("");
addEventListener("focusin", ({ target }) => target.readOnly && target.select());
addEventListener("hashchange", () => location.reload());
