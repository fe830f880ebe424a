"use strict";
// The browser of samples. Text reaches the page only through textContent.

const PAGE_SIZE = 20;
const PIECES_KEPT = 64;
const UNJUDGED = ["error", "judge failure"];
const SIDES = ["first", "second"];
const CONTROLS = ["run", "other", "filter", "group", "term", "search"];

const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("index").textContent);
const runs = index.runs.map((run, place) => ({
  ...run,
  pieces: [...document.querySelectorAll(`script[data-run="${place}"]`)],
}));
const opened = new Map();
let shown = { sides: [], matches: [], page: 0 }; // a match holds a row number for each side, or undefined
let unfolded = new Set(); // the open samples, by their row in the first run
let latest = 0; // a slow search or page gives way to a later one

function element(tag, className, ...content) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...content);
  return made;
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const outcome = (run, row) => (row === undefined ? "not asked" : index.outcomes[run.outcomes[row]]);
const held = (run) => Math.min(run.outcomes.length, run.pieces.length * index.rowsPerPiece);

function unpacked(piece) {
  const binary = atob(piece.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text();
}

function lines(piece) {
  if (!opened.has(piece)) {
    opened.set(piece, unpacked(piece).then((text) => text.split("\n")));
    if (opened.size > PIECES_KEPT) opened.delete(opened.keys().next().value);
  }
  return opened.get(piece);
}

function parsed(line) {
  try {
    return JSON.parse(line);
  } catch {
    // Python writes a log-probability of minus infinity as a bare word.
    return JSON.parse(line.replace(/"(?:[^"\\]|\\.)*"|(-?Infinity|NaN)/g, (all, word) => (word ? `"${word}"` : all)));
  }
}

async function sample(run, row) {
  if (row === undefined) return undefined;
  return parsed((await lines(run.pieces[Math.floor(row / index.rowsPerPiece)]))[row % index.rowsPerPiece]);
}

function holds(value, needle) {
  if (typeof value === "string") return value.toLowerCase().includes(needle);
  return value instanceof Object && Object.entries(value).some(([key, inner]) => key !== "role" && holds(inner, needle));
}

async function search(run, needle, turn) {
  const found = new Set();
  const escaped = JSON.stringify(needle).slice(1, -1); // as it stands in a line, so that most need no parsing
  for (const [number, piece] of run.pieces.entries()) {
    if (number % 16 === 0) await new Promise((resume) => setTimeout(resume)); // lets typing through
    if (turn !== latest) break;
    const text = await unpacked(piece);
    if (!text.toLowerCase().includes(escaped)) continue;
    text.split("\n").forEach((line, offset) => {
      if (!line.toLowerCase().includes(escaped)) return;
      const { id, question, options, messages, reply, gold, error, details } = parsed(line);
      if (holds([id, question, options, messages, reply, gold, error, details], needle)) {
        found.add(number * index.rowsPerPiece + offset);
      }
    });
  }
  return found;
}

function filters(sides) {
  const judged = (own) => own !== "not asked" && !UNJUDGED.includes(own);
  const only = (winner) => (both) => both.every(judged) && both[winner] === "right" && both[1 - winner] !== "right";
  const known = new Map();
  const add = (name, test, label = name) => known.set(name, { test, label });
  add("all", () => true);
  for (const name of ["wrong", "unparsed", "right", ...index.outcomes]) add(name, (all) => all.includes(name));
  add("not correct, for any reason", (all) => all.some((own) => judged(own) && own !== "right"));
  if (sides.length === 2) {
    add("the two runs disagree", (both) => only(0)(both) || only(1)(both));
    // These go by side, so that they stay chosen when another run takes that side.
    sides.forEach((run, side) => add(`only the ${SIDES[side]} is right`, only(side), `only ${run.label} is right`));
  }
  return known;
}

function offer(select, choices) {
  const before = select.value;
  select.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
  if (choices.some(([value]) => String(value) === before)) select.value = before;
}

function aligned([first, second]) {
  const rows = Array.from({ length: held(first) }, (_, row) => row);
  if (!second) return rows.map((row) => [row]);
  const others = new Map(second.items.slice(0, held(second)).map((item, row) => [item, row]));
  return rows.map((row) => [row, others.get(first.items[row])]);
}

// The address holds the filters and the open samples, so that a reload or a shared link shows the same.
function remember() {
  const state = CONTROLS.map((id) => [id, byId(id).value]).filter(([id, value]) => value !== initial[id]);
  if (shown.page) state.push(["page", shown.page + 1]);
  const hash = new URLSearchParams([...state, ...[...unfolded].map((row) => ["open", row])]).toString();
  setAddress("replaceState", hash && `#${hash}`);
}

function setAddress(how, hash) {
  try {
    history[how]({ visited: true }, "", `${location.href.split("#")[0]}${hash}`);
  } catch {
    // A frame, such as MLflow's, may have no address of its own.
  }
}

// Sets the controls, and says which of the values they do not offer.
function choose(wanted) {
  const unmet = CONTROLS.filter((id) => {
    if (id === "filter") offerFilters();
    byId(id).value = wanted.get(id) ?? initial[id];
    const lacking = byId(id).selectedIndex < 0;
    if (lacking) byId(id).value = initial[id];
    return lacking;
  });
  byId("unmet").hidden = !unmet.length;
  byId("unmet").textContent = unmet
    .map((id) => `The ${id === "other" ? "run" : id} "${wanted.get(id)}" is not offered here, so it is not applied.`)
    .join(" ");
}

async function follow(hash, scrolls = true) {
  const state = new URLSearchParams(hash.slice(1));
  choose(state);
  unfolded = new Set(state.getAll("open").map(Number));
  await refresh(Math.max(0, parseInt(state.get("page")) - 1 || 0));
  if (scrolls && [...state].length) (document.querySelector(".sample[open]") ?? byId("samples")).scrollIntoView();
}

function offerFilters() {
  const sides = [...new Set([byId("run").value, byId("other").value])].filter(Boolean).map((place) => runs[place]);
  const known = filters(sides);
  offer(byId("filter"), [...known].map(([name, { label }]) => [name, label]));
  return [sides, known];
}

async function refresh(page = 0) {
  const turn = ++latest;
  const [sides, known] = offerFilters();
  const [wanted, group, term] = [known.get(byId("filter").value).test, byId("group").value, byId("term").value];
  const all = aligned(sides);
  const shared = all.filter((rows) => !rows.includes(undefined)).length;
  const needle = byId("search").value.trim().toLowerCase();
  let matches = all.filter(
    (rows) =>
      wanted(rows.map((row, side) => outcome(sides[side], row))) &&
      (!term || index.terms[sides[0].terms[rows[0]]] === term) &&
      (!group || index.groupings[sides[0].groupings[rows[0]]].includes(group)),
  );
  if (needle) {
    byId("count").textContent = "Searching…";
    const found = await Promise.all(sides.map((run) => search(run, needle, turn)));
    matches = matches.filter((rows) => rows.some((row, side) => found[side].has(row)));
  }
  const last = Math.max(0, Math.ceil(matches.length / PAGE_SIZE) - 1);
  if (turn === latest) await show({ sides, matches, shared, page: Math.min(page, last) });
}

async function show(view) {
  const { sides, matches, shared, page } = (shown = view);
  const visible = matches.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  unfolded = new Set(visible.map(([row]) => row).filter((row) => unfolded.has(row)));
  remember();
  const entries = await Promise.all(visible.map((rows) => entry(sides, rows)));
  if (shown !== view) return;
  byId("list").replaceChildren(...entries);
  const [total, kept] = [sides[0].outcomes.length, Math.min(...sides.map(held))];
  byId("count").textContent = [
    !shared && "These two runs share no item, so they can neither agree nor disagree.",
    (shared || matches.length) && `${matches.length.toLocaleString("en")} of ${total.toLocaleString("en")} samples.`,
    shared && shared < held(sides[0]) && `The two runs share ${shared.toLocaleString("en")} of them.`,
    matches.length > PAGE_SIZE && `Page ${page + 1} of ${Math.ceil(matches.length / PAGE_SIZE)}.`,
    sides.length === 2 && `Verdicts and replies: ${sides[0].label}, then ${sides[1].label}.`,
    sides.some((run) => held(run) < run.outcomes.length) &&
      `This page has room for the first ${kept.toLocaleString("en")} only; samples.jsonl has them all.`,
  ].filter(Boolean).join(" ");
  byId("previous").disabled = page === 0;
  byId("next").disabled = (page + 1) * PAGE_SIZE >= matches.length;
}

async function entry(sides, rows) {
  const samples = await Promise.all(rows.map((row, side) => sample(sides[side], row)));
  const verdicts = rows.map((row, side) => outcome(sides[side], row));
  const badges = verdicts.map((verdict) => element("span", `verdict ${verdict}`, verdict));
  const question = element("span", "question", (samples[0].question || samples[0].id).slice(0, 300));
  const replies = samples.map((own) => element("span", "excerpt", (own?.reply ?? "").slice(0, 100)));
  const made = element("details", "sample", element("summary", "", ...badges, question, ...replies));
  const columns = () => samples.flatMap((own, side) => (own ? [column(sides[side].label, own, verdicts[side])] : []));
  const fill = () => made.children[1] ?? made.append(element("div", "sides", ...columns()));
  made.firstChild.addEventListener("click", () => {
    fill();
    unfolded[made.open ? "delete" : "add"](rows[0]);
    remember();
  });
  made.open = unfolded.has(rows[0]);
  if (made.open) fill();
  return made;
}

function conversation(messages, ownRole) {
  return messages.map(({ role, content }) =>
    element("div", role === ownRole ? "message own" : "message", element("b", "", role), element("div", "verbatim", content)),
  );
}

function detail(name, value) {
  const title = element("h4", "", name.replaceAll("_", " "));
  if (Array.isArray(value) && value.length && value.every((turn) => turn?.role && "content" in turn)) {
    return [title, ...conversation(value, value[1]?.role)];
  }
  if (!(value instanceof Object)) return [title, element("div", "verbatim", asText(value))];
  const items = Array.isArray(value) ? value.map(asText) : Object.entries(value).map(([k, v]) => `${k}: ${asText(v)}`);
  return [title, items.length ? element("ul", "", ...items.map((item) => element("li", "", item))) : "none"];
}

const labelledOptions = (row) => row.options.map((option, place) => `${row.labels?.[place] ?? place + 1}. ${option}`);

function column(label, row, verdict) {
  const { transcript, ...details } = row.details;
  const recorded = [{ role: "question", content: [row.question, ...labelledOptions(row)].join("\n") }];
  const exchange = [
    ...conversation(row.messages.length ? row.messages : recorded, "assistant"),
    ...conversation([{ role: "reply", content: row.reply }], "reply"),
  ];
  const facts = { verdict, "read as": row.answer ?? "no answer", score: row.score ?? "left out" };
  const listed = Array.isArray(row.gold);
  return element(
    "div",
    "",
    element("h3", "", label),
    ...(transcript ? detail("transcript", transcript) : []),
    ...(transcript ? [element("details", "", element("summary", "small", "The last call, as sent"), ...exchange)] : exchange),
    element("p", "", Object.entries(listed ? facts : { ...facts, gold: row.gold }).map(([k, v]) => `${k}: ${asText(v)}`).join(" · ")),
    ...(listed ? detail("gold", row.gold) : []),
    ...Object.entries(row.error ? { error: row.error, ...details } : details).flatMap(([k, v]) => detail(k, v)),
    element("p", "small", [row.id, ...Object.values(row.groups), ...row.flags].join(" · ")),
  );
}

// The same rule as in spreadsheet.py.
function cell(value) {
  const text = value === null ? "" : asText(value);
  const formula = /^([\t\r\n]|\s*[=+\-@＝＋－＠])/.test(text) && !/^[+-]?\d+(\.\d+)?$/.test(text);
  return `"${formula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

async function download() {
  const { sides, matches } = shown;
  const names = ["id", "question", "reply", "answer", "gold", "status", "correct", "score", "term"];
  const table = [["run", ...names, "options"]];
  for (const rows of matches) {
    for (const [side, row] of rows.entries()) {
      const own = await sample(sides[side], row);
      if (own) table.push([sides[side].label, ...names.map((name) => own[name] ?? null), labelledOptions(own).join("\n")]);
    }
  }
  const file = new Blob(["\ufeff", ...table.map((row) => `${row.map(cell).join(",")}\r\n`)], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "samples.csv" }).click();
}

const labels = runs.map((run, place) => [place, run.label]);
const groups = [...new Set(index.groupings.flat())].sort();
offer(byId("run"), labels);
offer(byId("other"), [["", "nothing"], ...labels]);
offer(byId("group"), [["", "every group"], ...groups.map((group) => [group, group])]);
const terms = index.terms.filter(Boolean).sort();
offer(byId("term"), [["", "every term"], ...terms.map((term) => [term, term])]);
const initial = { run: `${index.first[0]}`, other: `${index.first[1] ?? ""}`, filter: "all", group: "", term: "", search: "" };
byId("term").parentElement.hidden = !terms.length;
byId("download").hidden = window.top !== window; // MLflow shows the page in a frame that may not save files
for (const label of document.querySelectorAll(".runs")) label.hidden = runs.length < 2;
byId("group").parentElement.hidden = !groups.length;
for (const id of CONTROLS) {
  byId(id).addEventListener("input", () => {
    if (id === "run") unfolded.clear();
    // Another choice of runs may no longer offer the filter.
    if (id !== "search") choose(new Map(CONTROLS.map((each) => [each, byId(each).value])));
    refresh();
  });
}
for (const link of document.querySelectorAll("a.term")) {
  link.addEventListener("click", (event) => {
    event.preventDefault(); // in a frame it would load another page
    setAddress("pushState", link.hash); // so that Back returns to the table
    follow(link.hash);
  });
}
// After Back or Forward, the browser itself returns to where the reader was.
addEventListener("hashchange", () => follow(location.hash, !history.state));
byId("previous").addEventListener("click", () => show({ ...shown, page: shown.page - 1 }));
byId("next").addEventListener("click", () => show({ ...shown, page: shown.page + 1 }));
byId("download").addEventListener("click", download);
follow(location.hash);
