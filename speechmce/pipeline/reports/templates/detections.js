"use strict";
// Each row has a detection's `file`, `label`, `score` and `start`, and its `line` of CSV.
const { name, header, rows } = JSON.parse(document.getElementById("review").textContent);
const rowOf = (card) => rows[card.dataset.row];
const cards = () => [...document.querySelectorAll("figure")];
let current = null;
let unsaved = false;

// Verdicts outlive a reload. They are kept by the detection, so a new search inherits no wrong one.
const storageKey = (row) => `speechmce ${location.pathname} ${row.line}`;

function remember(row) {
  try {
    if (row.verdict) localStorage.setItem(storageKey(row), row.verdict);
    else localStorage.removeItem(storageKey(row));
  } catch {} // The browser keeps nothing. The warning on leaving still guards the work.
}

function recall(row) {
  try {
    return localStorage.getItem(storageKey(row)) ?? "";
  } catch {
    return "";
  }
}

function showVerdict(card) {
  card.dataset.verdict = rowOf(card).verdict;
  for (const button of card.querySelectorAll("button:not([data-action=play])")) {
    button.setAttribute("aria-pressed", button.dataset.action === card.dataset.verdict);
  }
}

function showTally() {
  const count = (verdict) => rows.filter((row) => row.verdict === verdict).length;
  document.getElementById("tally").textContent =
    `${count("accepted")} accepted, ${count("rejected")} rejected, ${count("")} unjudged`;
}

function select(card) {
  current?.querySelector("audio").pause();
  current?.classList.remove("current");
  current = card;
  card.classList.add("current");
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

function play(card) {
  if (!card) return;
  select(card);
  const audio = card.querySelector("audio");
  audio.currentTime = 0;
  audio.play().catch(() => {}); // Moving on at once interrupts it.
}

function move(step) {
  const all = cards();
  play(current ? all[all.indexOf(current) + step] : all[0]);
}

function judge(card, verdict) {
  rowOf(card).verdict = verdict;
  remember(rowOf(card));
  unsaved = true;
  showVerdict(card);
  showTally();
}

function judgeAndMoveOn(verdict) {
  if (current) judge(current, verdict);
  move(1);
}

function save() {
  const lines = [header, ...rows.map((row) => `${row.line},${row.verdict}`)];
  const link = document.createElement("a");
  // The byte-order mark tells a spreadsheet that this is UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\n"), "\n"], { type: "text/csv" }));
  link.download = name;
  link.click();
  unsaved = false;
}

const byTime = (a, b) => a.file.localeCompare(b.file, "en", { numeric: true }) || a.start - b.start;
const orders = {
  time: byTime,
  highest: (a, b) => b.score - a.score,
  lowest: (a, b) => a.score - b.score,
  keyword: (a, b) => a.label.localeCompare(b.label) || b.score - a.score,
  unjudged: (a, b) => Boolean(a.verdict) - Boolean(b.verdict) || byTime(a, b),
};

function sort() {
  const order = orders[document.getElementById("order").value];
  for (const group of document.querySelectorAll(".cards")) {
    group.append(...[...group.children].sort((a, b) => order(rowOf(a), rowOf(b))));
  }
  current?.classList.remove("current");
  current = null;
}

const keys = {
  arrowright: () => move(1),
  arrowleft: () => move(-1),
  " ": () => play(current ?? cards()[0]),
  a: () => judgeAndMoveOn("accepted"),
  r: () => judgeAndMoveOn("rejected"),
  u: () => current && judge(current, ""),
  s: save,
};

document.addEventListener("keydown", (event) => {
  const action = keys[event.key.toLowerCase()];
  const pressesControl = event.key === " " && event.target.matches("button");
  if (!action || pressesControl || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A key that is held down must not judge what nobody has heard.
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});

document.addEventListener("click", (event) => {
  const card = event.target.closest("figure");
  const action = event.target.closest("[data-action]")?.dataset.action;
  if (action === "play") return play(card);
  if (card && !getSelection().toString()) select(card);
  if (action) judge(card, rowOf(card).verdict === action ? "" : action);
});

document.getElementById("order").addEventListener("change", sort);
document.getElementById("save").addEventListener("click", save);
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

for (const row of rows) row.verdict = recall(row);
cards().forEach(showVerdict);
showTally();
sort();
