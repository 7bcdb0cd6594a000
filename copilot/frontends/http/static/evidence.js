// The panel that shows where a figure comes from. It takes the worksheet's place while it is open.

import * as api from "./api.js";
import { byId, capital, count, fill, link, make, panelCovers, showPanel } from "./dom.js";

const HEADINGS = {
  cell: "Read from this cell",
  series: "Read from these rows",
  formula: "Calculated by",
  query: "Result of this query",
  passage: "Quoted from",
  given: "Stated in the worksheet",
};
const OPEN_INPUTS = 3;

const panel = byId("evidence");
let shown = null; // the elements among which one can step, the one that is open, and the address of each

/** Each element opens the evidence at `pathOf(element, place)`. */
export function evidenceButtons(elements, pathOf) {
  for (const element of elements) {
    const open = (event) => {
      event.preventDefault();
      event.stopPropagation();
      show(elements, element, pathOf);
    };
    Object.assign(element, { ariaExpanded: "false", onclick: open });
    element.onkeydown = (event) => void (["Enter", " "].includes(event.key) && open(event));
  }
}

async function show(elements, element, pathOf) {
  shown?.element.setAttribute("aria-expanded", "false");
  const [mine, place] = [(shown = { elements, element, pathOf }), elements.indexOf(element)];
  element.setAttribute("aria-expanded", "true");
  byId("evidence-place").textContent = elements.length > 1 ? `Evidence ${place + 1} of ${elements.length}` : "Evidence";
  byId("previous").hidden = byId("next").hidden = elements.length < 2;
  showPanel(panel);
  element.scrollIntoView({ block: "nearest" });
  if (!panel.contains(document.activeElement) || byId("evidence-body").contains(document.activeElement)) panel.focus();
  const content = await api.get(pathOf(element, place)).then(explained, (error) => warning(error.message));
  if (shown !== mine) return;
  fill(byId("evidence-body"), content);
  showMarks();
}

function showMarks() {
  for (const cell of panel.querySelectorAll("td.marked")) {
    const box = cell.closest(".scroll");
    box.scrollLeft = cell.offsetLeft + cell.offsetWidth - box.clientWidth;
  }
}

/** Whether it was open. */
export function closeEvidence() {
  if (!shown) return false;
  panel.hidden = true;
  byId("main").inert = panelCovers.matches && !byId("sheet").hidden;
  fill(byId("evidence-body"));
  shown.element.setAttribute("aria-expanded", "false");
  shown.element.focus();
  shown = null;
  return true;
}

function step(by) {
  const { elements, element, pathOf } = shown;
  show(elements, elements.at((elements.indexOf(element) + by) % elements.length), pathOf);
}

export function startEvidence() {
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  byId("close-evidence").onclick = closeEvidence;
  panelCovers.addEventListener("change", closeEvidence);
  panel.addEventListener("toggle", showMarks, true);
  panel.onkeydown = ({ key, target }) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (by && !target.matches(".scroll")) step(by);
  };
}

const warning = (text) => make("p.callout", text);

function explained({ text, traced, statement, replaced, origin, problem }) {
  return [
    make(text.length > 24 ? "h2.long" : "h2", text, traced ? make("span.badge", "Traced") : make("span.badge.untraced", "Untraced")),
    origin?.kind !== "passage" && make("p.meaning", statement),
    replaced && warning(`The draft said ${replaced}. The figure check put the data's value in its place.`),
    problem && warning(problem),
    origin && [make("h3.label", HEADINGS[origin.kind]), source(origin)],
  ];
}

function source({ kind, value, description, formula, inputs, sql, before, quote, after, url, excerpts }) {
  const opened = (input) =>
    make(
      "details.input",
      { open: inputs.length <= OPEN_INPUTS && input.kind !== "formula" ? "" : null },
      make("summary", make("code", input.name), input.value && ` = ${input.value}`, input.label && make("span.soft", capital(input.label))),
      source(input),
    );
  return [
    (formula || sql) && make("pre", formula ?? sql, value && `\n= ${value}`),
    kind === "given" && make("p.origin", `A constant of the worksheet: ${quote}`),
    kind !== "given" && quote && make("blockquote", before, make("mark", quote), after),
    kind === "passage" && make("p.origin", link(url, description)),
    excerpts.map(excerpt),
    inputs.map(opened),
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
    make("div.scroll", { tabindex: 0, role: "group", "aria-label": caption }, make("table", make("thead", head), make("tbody", body))),
    make("p.origin", `${caption} · ${count(row_count, "row")}`),
  ];
}
