// The owner's page. Its token lasts as long as the tab, so a reviewer who sits down later does not find it.

import { $, attempt, call, element, fromLink, kept, onSubmit, pasted } from "./shared.js";

const token = kept(sessionStorage, "owner");
const ask = (method, path, body) => call(method, `owner/${path}`, token.get(), body);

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
  for (const row of document.querySelectorAll("[data-reviewer]")) {
    row.querySelector("input").onchange = ({ target }) => attempt(() => count(row.dataset, target.checked));
    row.querySelector("button").onclick = () => attempt(() => issueLink(row.dataset));
  }
}

async function exportClean({ rule, unreviewed, replace }) {
  $("#exported").replaceChildren();
  const done = await ask("POST", "export", { rule: rule.value, unreviewed: unreviewed.checked, replace: replace.checked });
  const lines = [...done.notes, "To evaluate them:"].map((note) => element("p", {}, note));
  $("#exported").replaceChildren(...lines, element("code", {}, done.command));
}

async function count({ reviewer }, counted) {
  await ask("PUT", `reviewers/${reviewer}`, { counted });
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
attempt(show);
