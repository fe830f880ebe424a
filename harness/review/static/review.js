// Joining, returning and leaving.

import { Pages } from "./pages.js";
import { $, attempt, call, fromLink, kept, onSubmit, pasted } from "./shared.js";

const USUAL_COUNT = 30;
const ownKey = kept(localStorage, "key");
const access = kept(sessionStorage, "access");
// Made here rather than by the server, so that a join whose reply was lost can be repeated.
const newKey = kept(sessionStorage, "new-key");

function begin(session, key) {
  ownKey.set(key);
  newKey.set(null);
  $("#welcome").hidden = true;
  $("#work").hidden = false;
  $("#link").value = `${location.origin}${location.pathname}#key=${key}`;
  const pages = new Pages(session, key);
  onSubmit("#more", async ({ count }) => {
    const total = pages.items.length + count.valueAsNumber;
    pages.load(await call("PUT", "questions", key, { count: total }), pages.pages.length);
  });
}

async function resume(key) {
  const session = await call("GET", "session", key);
  const displaces = ownKey.get() && ownKey.get() !== key;
  if (displaces && !confirm(`Go on as ${session.name}? This browser will forget the personal link that it has now.`)) {
    return resume(ownKey.get());
  }
  begin(session, key);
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
  newKey.set(key);
  const session = await call("POST", "reviewers", access.get(), { name: reviewer.value, count: count.valueAsNumber, key });
  if ($("#work").hidden) begin(session, key); // a double click asks twice
});
onSubmit("#return", ({ link }) => resume(pasted(link.value)));
$("#leave").onclick = () => {
  if (!confirm("Only your personal link will bring you back to your answers. Sign out?")) return;
  ownKey.set(null);
  location.reload();
};

attempt(async () => {
  access.set(fromLink("access") ?? access.get());
  const key = fromLink("key") ?? ownKey.get();
  if (!key) return welcome();
  try {
    await resume(key);
  } catch (error) {
    if (error.status === 401 && key === ownKey.get()) ownKey.set(null);
    if (error.status === 401) await (ownKey.get() ? resume(ownKey.get()) : welcome());
    throw error;
  }
});
