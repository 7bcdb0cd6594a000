// The worksheet beside the answer. Its formulas are the truth; the fields above them only rewrite constants in them.

import * as api from "./api.js";
import { announce, byId, capital, fill, joined, make, panelCovers, showPanel } from "./dom.js";
import { closeEvidence, evidenceButtons } from "./evidence.js";
import { formulaBox } from "./formula.js";

const CHECK_MS = 250;
const STATES = { waiting: "Not yet worked out", running: "Being worked out", done: "Done", partial: "Partly done", failed: "Failed" };
const panel = byId("sheet");
const form = byId("sheet-form");
let turn = null; // null for a new worksheet
let edited = false;
let base = ""; // the formulas whose constants the fields show
let changes = {}; // what was typed into those fields since
let checks = 0;
let timer = null;
let opener = null;
let loading = null;
let stale = false;

const boxes = () => [...panel.querySelectorAll("textarea.formula")];
const filled = () => boxes().filter((box) => /^\s*[^\s#]/.test(box.value));
const typed = () => filled().map((box) => box.value.trim()).join("\n");
const sheetTurn = () => (panel.hidden ? undefined : turn);

/** With `keep`, the turn was made from the formulas that are shown, and the cursor stays where it is. */
export function showSheet(shown, { focus = false, keep = false } = {}) {
  closeEvidence();
  if (focus && !panel.contains(document.activeElement)) opener = document.activeElement;
  if (!keep && (shown !== turn || !shown)) reset();
  if (!shown) fill(byId("lines"), row({ text: "", is_formula: true }));
  turn?.element.removeAttribute("aria-current");
  turn = shown;
  turn?.element.setAttribute("aria-current", "true");
  byId("sheet-of").textContent = turn?.title ?? "Write a formula. Shift+Enter adds a line, and Enter works it out.";
  showPanel(panel);
  if (focus) (turn ? panel : boxes()[0]).focus();
  drawControls();
  refreshSheet(turn);
}

function reset() {
  [edited, changes, checks] = [false, {}, checks + 1];
  clearTimeout(timer);
  fill(byId("lines"));
  drawInputs([]);
  showProblem(null);
}

export function closeSheet() {
  if (panel.hidden) return;
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = true;
  byId("main").inert = false;
  turn?.element.removeAttribute("aria-current");
  if (hadFocus) (opener?.checkVisibility() ? opener : byId("question")).focus();
}

/** Called at each of a turn's events, which come faster than replies. */
export async function refreshSheet(changed) {
  if (!changed || changed !== sheetTurn()) return;
  stale = true;
  loading ??= (async () => {
    while (stale && turn) {
      stale = false;
      const asked = turn;
      const lines = await api.get(`runs/${asked.id}/lines`).catch((error) => showProblem({ text: error.message }));
      if (lines && asked === turn && !edited) drawLines(lines);
    }
    loading = null;
  })();
}

function drawLines(lines) {
  drawControls();
  if (!lines.length && turn.running) return;
  const rows = [...byId("lines").children];
  const textOf = (element) => element.querySelector("textarea")?.value ?? element.dataset.text;
  if (rows.length !== lines.length || lines.some(({ text }, place) => textOf(rows[place]) !== text)) {
    fill(byId("lines"), lines.map(row));
    changes = {};
    if (filled().length) check();
  }
  lines.forEach((line, place) => drawOutcome(byId("lines").children[place], line, place));
  drawControls();
}

function row({ text, is_formula }) {
  const names = () => boxes().slice(0, boxes().indexOf(formula)).flatMap((box) => box.value.match(/^\s*(\w+)\s*=(?!=)/)?.[1] ?? []);
  const formula = is_formula ? formulaBox(text, names) : make("p.step", text);
  return make("li.line", { "data-text": text }, make("p.meaning"), formula, make("p.problem", { hidden: "" }), make("div.outcome"));
}

function drawOutcome(element, line, place) {
  const { status, meaning, role, reason, results, calls, gaps } = line;
  const state = JSON.stringify([turn.id, line, turn.running]);
  if (element.drawn === state) return; // a result may have the focus
  element.drawn = state;
  const isConstant = /^\w+ = -?[\d.]+$/.test(line.text);
  element.dataset.state = turn.running || status !== "running" ? status : "waiting";
  fill(element.querySelector(".meaning"), !isConstant && capital(joined(role, meaning, reason)), make("span.unseen", ` ${STATES[element.dataset.state] ?? ""}`));
  const shown = isConstant ? [] : results;
  const buttons = shown.map(({ value }) => make("button.figure", { type: "button" }, value));
  evidenceButtons(buttons, (_, number) => `runs/${turn.id}/lines/${place}/results/${number}`);
  const several = new Set(shown.map(({ label }) => label)).size > 1;
  fill(
    element.querySelector(".outcome"),
    shown.length > 0 && make("ul.results", shown.map(({ of, label }, number) => make("li", make("span", joined(of, several && label)), buttons[number]))),
    shown.length >= 5 && make("p.soft", "Only its first rows are listed here."),
    gaps.map((gap) => make("p.gap", gap)),
    calls.length > 0 && make("details.calls", make("summary", "Data"), calls.map((call) => make("p", call))),
  );
}

function drawControls() {
  const busy = Boolean(turn?.running);
  boxes().forEach((box, place) => Object.assign(box, { ariaLabel: `Formula ${place + 1}`, readOnly: busy }));
  const assumed = turn?.run.result?.assumptions.filter((each) => each.from === "model") ?? [];
  for (const field of byId("inputs").querySelectorAll("input")) {
    field.readOnly = busy;
    field.previousSibling.textContent = assumed.some(({ name, value }) => name === field.name && value === Number(field.value)) ? " assumed" : "";
  }
  panel.classList.toggle("edited", edited);
  byId("sheet-changed").hidden = !(edited && turn);
  byId("sheet-undo").hidden = !(edited && turn);
  byId("sheet-empty").hidden = byId("lines").children.length > 0;
  byId("sheet-empty").textContent = busy ? "The worksheet is being written…" : "This answer has no worksheet.";
  byId("sheet-actions").hidden = !boxes().length;
  byId("sheet-run").ariaDisabled = busy;
}

function drawInputs(inputs) {
  const field = ({ name, value }, place) =>
    make(
      "div.input-field",
      make("label", capital(name.replaceAll("_", " ")), make("span.assumed"), make("input", { value, name, "data-place": place, autocomplete: "off", spellcheck: "false" })),
      make("p.problem", { hidden: "" }),
    );
  fill(byId("fields"), inputs.map(field));
  byId("inputs").hidden = !inputs.length;
  byId("inputs").disabled = false;
  drawControls();
}

function showProblem(problem) {
  fill(byId("sheet-news"));
  for (const shown of panel.querySelectorAll(".problem")) Object.assign(shown, { hidden: true, id: "" });
  for (const control of panel.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
  if (!problem) return null;
  const control = byId("fields").querySelectorAll("input")[problem.input] ?? filled()[problem.line - 1];
  const place = (control?.closest(".line, .input-field") ?? form.lastElementChild).querySelector(".problem");
  Object.assign(place, { hidden: false, id: "sheet-problem", textContent: problem.text });
  control?.setAttribute("aria-invalid", "true");
  control?.setAttribute("aria-describedby", place.id);
  announce(problem.text);
  return null;
}

/** Whether the worksheet can run. False too if something was typed meanwhile. */
async function check() {
  clearTimeout(timer);
  const [mine, byFields] = [++checks, Object.keys(changes).length > 0];
  const worksheet = byFields ? base : typed();
  const draft = await api.post("worksheet", { worksheet, changes }).catch((error) => ({ lines: [], problem: { text: error.message } }));
  if (mine !== checks) return false;
  if (byFields) filled().forEach((box, place) => (box.value = draft.lines[place] ?? box.value));
  else if (!draft.problem) {
    base = worksheet;
    drawInputs(draft.inputs);
  }
  showProblem(draft.problem);
  return !draft.problem;
}

function addLine(after, text = "") {
  const element = row({ text, is_formula: true });
  if (after) after.closest("li").after(element);
  else byId("lines").append(element);
  drawControls();
  element.querySelector("textarea").focus();
  return element.querySelector("textarea");
}

function onInput({ target }) {
  if (target.dataset.place) changes[target.dataset.place] = target.value;
  else {
    changes = {};
    byId("inputs").disabled = true; // until they show the constants of these formulas
    const [first, ...pasted] = target.value.split("\n");
    if (pasted.length) target.value = first;
    pasted.filter((text) => text.trim()).reduce(addLine, target);
  }
  [edited, checks] = [true, checks + 1];
  drawControls();
  clearTimeout(timer);
  timer = setTimeout(check, CHECK_MS);
}

/** The formulas as they stand, or null where they have a fault, which is then shown. */
async function checkedWorksheet() {
  return (await check()) ? typed() : panel.querySelector("[aria-invalid]")?.focus() ?? null;
}

/** With the id of the run that it is the worksheet of, unless it was changed since. */
export async function sheetAsShown() {
  const worksheet = await checkedWorksheet();
  return worksheet && { worksheet, run_id: !edited && turn?.run.result ? turn.id : null };
}

export function sayOfSheet(text, isProblem = false) {
  if (isProblem) showProblem({ text });
  else fill(byId("sheet-news"), text);
}

/** `calculate(worksheet, turn)` starts a run, and gives its turn. */
export function startSheet(calculate) {
  let sending = false;
  form.oninput = onInput;
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || !event.target.matches("textarea") || event.isComposing) return;
    event.preventDefault();
    if (event.shiftKey) addLine(event.target);
    else form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (sending || turn?.running) return;
    sending = true;
    const worksheet = await checkedWorksheet();
    const made = worksheet && (await calculate(worksheet, turn).catch((error) => showProblem({ text: error.message })));
    sending = false;
    if (!made) return;
    edited = typed() !== worksheet;
    for (const old of panel.querySelectorAll(".outcome, .meaning")) fill(old);
    showSheet(made, { keep: true });
    if (panelCovers.matches) closeSheet();
  };
  byId("add-line").onclick = () => addLine();
  byId("sheet-undo").onclick = () => {
    reset();
    showSheet(turn, { focus: true });
  };
  byId("close-sheet").onclick = panelCovers.onchange = closeSheet;
}
