// The panel that shows where a figure comes from.

import * as api from "./api.js";
import { byId, count, evidenceCovers, fill, link, make } from "./dom.js";

const HEADINGS = {
  cell: "Read from this cell",
  series: "Read from these rows",
  formula: "Calculated by",
  query: "Result of this query",
  passage: "Quoted from",
  given: "Given in the question",
};

const panel = byId("evidence");
let shown = null; // the run, its figures' elements, and the one that is open

export async function showEvidence(run, figures, element) {
  shown?.element.setAttribute("aria-expanded", "false");
  const mine = (shown = { run, figures, element });
  element.setAttribute("aria-expanded", "true");
  byId("evidence-place").textContent = `Figure ${figures.indexOf(element) + 1} of ${figures.length}`;
  byId("previous").hidden = byId("next").hidden = figures.length < 2;
  panel.hidden = false;
  element.scrollIntoView({ block: "nearest" });
  if (!panel.contains(document.activeElement)) panel.focus();
  byId("main").inert = evidenceCovers.matches;
  const content = await api.get(`runs/${run.run_id}/figures/${element.dataset.figure}`).then(explained, (error) => warning(error.message));
  if (shown !== mine) return;
  fill(byId("evidence-body"), content);
  for (const table of panel.querySelectorAll(".scroll")) table.scrollLeft = table.scrollWidth;
}

export function closeEvidence() {
  if (!shown) return;
  panel.hidden = true;
  byId("main").inert = false;
  fill(byId("evidence-body"));
  shown.element.setAttribute("aria-expanded", "false");
  shown.element.focus();
  shown = null;
}

function step(by) {
  const { run, figures, element } = shown;
  showEvidence(run, figures, figures.at((figures.indexOf(element) + by) % figures.length));
}

export function startEvidence() {
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  byId("close-evidence").onclick = evidenceCovers.onchange = closeEvidence;
  panel.onkeydown = ({ key, target }) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (by && !target.matches(".scroll")) step(by);
  };
  addEventListener("click", ({ target }) => target === document.body && closeEvidence());
}

const warning = (text) => make("p.callout", text);

function explained({ text, traced, statement, replaced, origin, problem }) {
  return [
    make("h2", text, traced ? make("span.badge", "Traced") : make("span.badge.untraced", "Untraced")),
    make("p.meaning", statement),
    replaced && warning(`The draft said ${replaced}. The figure check put the data's value in its place.`),
    problem && warning(problem),
    origin && [make("h3.label", HEADINGS[origin.kind]), source(origin)],
  ];
}

function source({ kind, value, description, formula, inputs, sql, before, quote, after, url, excerpts }) {
  return [
    (formula || sql) && make("pre", `${formula ?? sql}\n= ${value}`),
    quote && make("blockquote", before, make("mark", quote), after),
    kind === "passage" && make("p.origin", link(url, description)),
    excerpts.map(excerpt),
    inputs.map((input) => make("div.input", make("h4", make("code", input.name), input.value && ` = ${input.value}`), source(input))),
  ];
}

function excerpt({ caption, columns, marked_column, rows, row_count }) {
  const numeric = columns.map((_, place) => rows.every(({ cells }) => /^(-?[\d,.]+(e[-+]\d+)?)?$/.test(cells[place])));
  const cell = (tag, text, place, marked) =>
    make([tag, numeric[place] && "number", marked && "marked", !text.includes(" ") && "unbroken"].filter(Boolean).join("."), text);
  const body = rows.map(({ number, cells, marked }, index) => {
    const skipped = index && number - rows[index - 1].number - 1;
    return [
      skipped && make("tr", make("td.soft", { colspan: columns.length + 1 }, `⋯ ${count(skipped, "row")}`)),
      make("tr", make("td.soft", String(number)), cells.map((text, place) => cell("td", text, place, marked && columns[place] === marked_column))),
    ];
  });
  const head = make("tr", make("th", "row"), columns.map((name, place) => cell("th", name, place)));
  return [
    make("div.scroll", make("table", make("thead", head), make("tbody", body))),
    make("p.origin", `${caption} · ${count(row_count, "row")}`),
  ];
}
