// Joining, returning and leaving.

import { Pages } from "./pages.js";
import { $, call, fromLink, kept, onSubmit, pasted, start } from "./shared.js";

const USUAL_COUNT = 30;
const ownKey = kept(localStorage, "key");
const access = kept(sessionStorage, "access");
// Made here rather than by the server, so that a join whose reply was lost can be repeated.
const newKey = kept(sessionStorage, "new-key");
// The key from a personal link, until it has been tried. It has left the address bar, and must outlast a reload.
const linked = kept(sessionStorage, "linked");

function begin(session, key) {
  if (!$("#work").hidden) return; // two forms were sent, and the other came back first
  ownKey.set(key);
  newKey.set(null);
  linked.set(null);
  $("#retry").hidden = true;
  $("#welcome").hidden = true;
  $("#work").hidden = false;
  $("#link").value = `${location.origin}${location.pathname}#key=${key}`;
  const pages = new Pages(session, key);
  onSubmit("#more", async ({ count }) => {
    const total = pages.items.length + count.valueAsNumber;
    pages.load(await call("PUT", "questions", key, { count: total }), pages.pages.length);
  });
}

// A browser keeps one reviewer's key, and another tab may have stored one since this page was loaded.
function mayUse(key, name) {
  const displaces = ownKey.get() && ownKey.get() !== key;
  return !displaces || confirm(`Go on as ${name}? This browser will forget the personal link that it has now.`);
}

async function resume(key) {
  const session = await call("GET", "session", key);
  return mayUse(key, session.name) ? begin(session, key) : resume(ownKey.get());
}

async function welcome() {
  $("#welcome").hidden = false;
  try {
    const { available } = await call("GET", "welcome", access.get());
    $("#admission").hidden = true;
    $("#join").hidden = false;
    $("#available").textContent = `There are ${available}. You can ask for more later.`;
    Object.assign($("#join").elements.count, { max: available, value: Math.min(available, USUAL_COUNT) });
  } catch (error) {
    $("#admission").hidden = error.status !== 401;
    if (error.status !== 401 || access.get()) throw error;
  }
}

function randomKey() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

onSubmit("#admission", ({ token }) => {
  access.set(pasted(token.value));
  return welcome();
});
onSubmit("#join", async ({ reviewer, count }) => {
  const key = newKey.get() ?? randomKey();
  if (!mayUse(key, reviewer.value)) return resume(ownKey.get());
  newKey.set(key);
  const session = await call("POST", "reviewers", access.get(), { name: reviewer.value, count: count.valueAsNumber, key });
  begin(session, key);
});
onSubmit("#return", ({ link }) => resume(pasted(link.value)));
$("#leave").onclick = () => {
  if (!confirm("Only your personal link will bring you back to your answers. Sign out?")) return;
  ownKey.set(null);
  location.reload();
};

access.set(fromLink("access") ?? access.get());
linked.set(fromLink("key") ?? linked.get());
start(async () => {
  const key = linked.get() ?? ownKey.get();
  if (!key) return welcome();
  try {
    await resume(key);
  } catch (error) {
    if (error.status !== 401) throw error;
    linked.set(null);
    if (key === ownKey.get()) ownKey.set(null);
    await (ownKey.get() ? resume(ownKey.get()) : welcome());
    throw error;
  }
});
