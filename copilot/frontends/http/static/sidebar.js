// Past runs, and the choice of light or dark.

import * as api from "./api.js";
import { byId, capital, fill, joined, make, sidebarCovers } from "./dom.js";
import { KINDS } from "./turn.js";

const THEMES = ["auto", "light", "dark"];
const PAGE = 100;
const MOST = 1000;
let runs = [];
let limit = PAGE;
let current = [];
let asked = 0;
let drawn = 0; // replies may arrive out of order

export async function refreshHistory(shown = current) {
  current = shown;
  const mine = ++asked;
  const listed = await api.get(`runs?limit=${limit}`);
  if (mine < drawn) return;
  [runs, drawn] = [listed, mine];
  draw();
}

function draw() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const matching = runs.filter((run) => words.every((word) => run.question.toLowerCase().includes(word)));
  const days = Map.groupBy(matching, (run) => day(new Date(run.started_at)));
  const focused = document.activeElement.closest("#history a")?.hash;
  fill(
    byId("history"),
    [...days].map(([name, group]) => [make("h2.label", name), group.map(entry)]),
    !matching.length && make("p.soft", runs.length ? "No run matches." : "Your runs will be listed here."),
    runs.length === limit && limit < MOST && make("button.quiet", { type: "button", click: older }, "Show older runs"),
  );
  [...byId("history").querySelectorAll("a")].find((anchor) => anchor.hash === focused)?.focus();
}

function older() {
  limit = Math.min(MOST, limit * 4);
  refreshHistory();
}

function day(time) {
  return time.toDateString() === new Date().toDateString() ? "Today" : time.toLocaleDateString([], { dateStyle: "medium" });
}

function entry({ run_id, question, workflow, status, started_at }) {
  const time = new Date(started_at).toLocaleTimeString([], { timeStyle: "short" });
  return make(
    "a",
    { href: `#${run_id}`, "aria-current": current.includes(run_id) ? "page" : null },
    make("span.title", question),
    make("small", joined(time, workflow !== "ask" && KINDS[workflow], status !== "answered" && capital(status))),
  );
}

export function toggleSidebar(open) {
  if (open === byId("sidebar").classList.contains("open")) return;
  byId("sidebar").classList.toggle("open", open);
  byId("main").inert = open;
  byId(open ? "close-sidebar" : "open-sidebar").focus();
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = `Theme: ${theme}`;
  localStorage.setItem("theme", theme);
}

export function startSidebar() {
  setTheme(localStorage.getItem("theme") ?? "auto");
  byId("theme").onclick = () => setTheme(THEMES[(THEMES.indexOf(localStorage.getItem("theme")) + 1) % THEMES.length]);
  byId("filter").oninput = draw;
  byId("open-sidebar").onclick = () => toggleSidebar(true);
  byId("close-sidebar").onclick = sidebarCovers.onchange = () => toggleSidebar(false);
  // The page behind an open drawer is inert, so a click on it reaches the body.
  addEventListener("click", ({ target }) => (target === document.body || target.closest("#sidebar a")) && toggleSidebar(false));
}
