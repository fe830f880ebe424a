// The owner's page. Its token lasts as long as the tab, so a reviewer who sits down later does not find it.

import { $, attempt, call, element, fromLink, kept, onSubmit, pasted, start } from "./shared.js";

const token = kept(sessionStorage, "owner");
const ask = (method, path, body) => call(method, `owner/${path}`, token.get(), body);
const chosen = kept(sessionStorage, "export");

async function show() {
  try {
    $("#overview").innerHTML = (await ask("GET", "overview")).html; // escaped by the server's template
  } catch (error) {
    $("#welcome").hidden = error.status !== 401;
    if (token.get() || error.status !== 401) throw error;
    return;
  }
  $("#welcome").hidden = true;
  $("#refresh").onclick = () => attempt(show);
  onSubmit("#export", exportClean);
  onSubmit("#overlap", askForOverlap);
  keepChoices($("#export"));
  for (const row of document.querySelectorAll("[data-reviewer]")) {
    row.querySelector("input").onchange = ({ target }) => attempt(() => count(row.dataset, target));
    row.querySelector("button").onclick = () => attempt(() => issueLink(row.dataset));
  }
}

function keepChoices(form) {
  const { rule, unreviewed } = form.elements;
  if (chosen.get()) [rule.value, unreviewed.checked] = JSON.parse(chosen.get());
  form.onchange = () => chosen.set(JSON.stringify([rule.value, unreviewed.checked]));
}

async function askForOverlap({ share }) {
  await ask("PUT", "overlap", { share: share.valueAsNumber / 100 });
  $("#overlapping").textContent = "This holds for the questions that are given out from now on, until the site stops.";
}

async function exportClean({ rule, unreviewed, replace }) {
  $("#exported").replaceChildren();
  const done = await ask("POST", "export", { rule: rule.value, unreviewed: unreviewed.checked, replace: replace.checked });
  const lines = [...done.notes, "To evaluate them:"].map((note) => element("p", {}, note));
  await show();
  $("#exported").replaceChildren(...lines, element("code", {}, done.command));
}

// The tick shows what the server has, so it moves only once the server has agreed.
async function count({ reviewer }, box) {
  const counted = box.checked;
  box.checked = !counted;
  await ask("PUT", `reviewers/${reviewer}`, { counted });
  box.checked = counted;
  await show();
}

async function issueLink({ reviewer, name }) {
  if (!confirm(`The link that ${name} has now will stop working. Make a new one?`)) return;
  $("#issued input").value = (await ask("POST", `reviewers/${reviewer}/link`)).link;
  $("#issued span").textContent = `Send this link to ${name} alone`;
  $("#issued").hidden = false;
}

onSubmit("#admission", (fields) => {
  token.set(pasted(fields.token.value));
  return show();
});
token.set(fromLink("owner") ?? token.get());
start(show);
