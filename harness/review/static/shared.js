// What the reviewers' page and the owner's have in common.

export const $ = (selector) => document.querySelector(selector);

// Strings become text nodes, so nothing from a benchmark is ever read as markup.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

// Named by site, since the next benchmark may be served on the same port.
export function kept(storage, name) {
  const key = `${document.documentElement.dataset.site}/${name}`;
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

// An error's `status` is unset if the server was not reached.
export async function call(method, path, secret, body) {
  let response;
  try {
    response = await fetch(`api/${path}`, {
      method,
      headers: { Authorization: `Bearer ${encodeURIComponent(secret ?? "")}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout?.(30000),
    });
    if (response.headers.has("X-Now")) clockError = response.headers.get("X-Now") - Date.now();
    if (response.ok) return await response.json();
  } catch {
    throw new Error("The server cannot be reached. Try again in a moment.");
  }
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

export function complain(message) {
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

export function onSubmit(selector, action) {
  $(selector).onsubmit = (event) => {
    event.preventDefault();
    attempt(() => action(event.target.elements));
  };
}

$("#problem").onclick = () => complain("");
addEventListener("focusin", ({ target }) => target.readOnly && target.select());
addEventListener("hashchange", () => location.reload());
