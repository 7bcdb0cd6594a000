// The conversations, and the choice of light or dark.

import * as api from "./api.js";
import { repaintCharts } from "./charts.js";
import { announce, byId, complain, confirmed, count, fill, joined, make, sidebarCovers } from "./dom.js";
import { KINDS, STATUSES } from "./turn.js";

const THEMES = ["auto", "light", "dark"];
const PAGE = 100;
const MOST = 1000;
let limit = PAGE;
let asked = 0;
let drawn = 0; // replies may arrive out of order

export async function refreshHistory() {
  const [mine, search] = [++asked, byId("filter").value.trim()];
  const listed = await api.get(`conversations?limit=${limit}${search && `&search=${encodeURIComponent(search)}`}`);
  if (mine < drawn) return;
  drawn = mine;
  const days = Map.groupBy(listed, (conversation) => day(new Date(conversation.updated_at)));
  const focused = document.activeElement.dataset.key;
  fill(
    byId("history"),
    [...days].map(([name, group]) => [make("h2.label", name), make("ul", group.map(entry))]),
    !listed.length && make("p.soft", search ? "No conversation matches." : "Your conversations will be listed here."),
    listed.length === limit && limit < MOST && make("button.quiet", { type: "button", click: older }, "Show older ones"),
  );
  [...byId("history").querySelectorAll("[data-key]")].find((control) => control.dataset.key === focused)?.focus();
}

function older() {
  limit = Math.min(MOST, limit * 4);
  refreshHistory().catch(complain);
}

function day(time) {
  return time.toDateString() === new Date().toDateString() ? "Today" : time.toLocaleDateString([], { dateStyle: "medium" });
}

function entry({ id, title, turns, updated_at }) {
  const time = new Date(updated_at).toLocaleTimeString([], { timeStyle: "short" });
  const [{ workflow }, { status }] = [turns[0], turns.at(-1)];
  const isShown = () => turns.some((turn) => location.hash.includes(turn.run_id));
  const rename = async () => {
    const typed = await confirmed({ title: "Rename this conversation", label: "Title", value: title, action: "Rename" });
    if (typed !== null) await api.send("PATCH", `conversations/${id}`, { title: typed });
  };
  const remove = async () => {
    const text = `“${title}” is deleted for good, with its ${count(turns.length, "answer")} and its attached files.`;
    if ((await confirmed({ title: "Delete this conversation?", text, action: "Delete" })) === null) return;
    await api.request(`conversations/${id}`, { method: "DELETE" });
    announce("Deleted");
    byId("filter").focus();
    if (isShown()) location.hash = "";
  };
  const button = (verb, sign, act) => {
    const click = () => act().then(refreshHistory).catch(complain);
    return make("button.icon", { type: "button", title: verb, "aria-label": `${verb} “${title}”`, "data-key": verb + id, click }, sign);
  };
  return make(
    "li",
    make(
      "a",
      { href: `#${id}`, "aria-current": isShown() ? "page" : null, "data-key": id },
      make("span.title", title),
      make("small", joined(time, workflow !== "ask" && KINDS[workflow], turns.length > 1 && count(turns.length, "turn"), status !== "answered" && STATUSES[status])),
    ),
    make("span.actions", button("Rename", "✎", rename), button("Delete", "✕", remove)),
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
  repaintCharts();
}

export function startSidebar() {
  setTheme(localStorage.getItem("theme") ?? "auto");
  byId("theme").onclick = () => setTheme(THEMES[(THEMES.indexOf(localStorage.getItem("theme")) + 1) % THEMES.length]);
  byId("filter").oninput = () => refreshHistory().catch(complain);
  matchMedia("(prefers-color-scheme: dark)").onchange = repaintCharts;
  byId("open-sidebar").onclick = () => toggleSidebar(true);
  byId("close-sidebar").onclick = sidebarCovers.onchange = () => toggleSidebar(false);
  // The page behind an open drawer is inert, so a click on it reaches the body.
  addEventListener("click", ({ target }) => (target === document.body || target.closest("#sidebar a, #sidebar .opens")) && toggleSidebar(false), true);
}
