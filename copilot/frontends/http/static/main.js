// The conversation and the box to ask in. The address holds the id of its first turn, so a reload loses nothing.

import * as api from "./api.js";
import { attachedIds, clearAttachments, restoreAttachments, startAttachments } from "./attachments.js";
import { sweepCharts } from "./charts.js";
import { byId, complain, fill, joined, make, panelCovers } from "./dom.js";
import { closeEvidence, startEvidence } from "./evidence.js";
import { watchPreparation } from "./progress.js";
import { startSaved } from "./saved.js";
import { closeSheet, showSheet, startSheet } from "./sheet.js";
import { refreshHistory, startSidebar, toggleSidebar } from "./sidebar.js";
import { Turn } from "./turn.js";

const MARKETS = { live: "Live data", recordings: "Recorded data", sample: "Fictional data" };
const PROMPTS = {
  ask: "Ask about a company or a market",
  report: "The company to report on: a name or a ticker",
  research: "An open question to research in depth",
};
const EXAMPLES = {
  sample: [
    ["ask", "Who are the peers of Zephyrine Motors, and which has the highest market cap?"],
    ["ask", "Compare the operating margins of Quillstone Software and Nimbuswick Cloud."],
    ["report", "Tarnhollow Petroleum"],
    ["research", "Can Nimbuswick Cloud afford its capital spending?"],
  ],
  // Beginnings, for the reader to complete.
  other: [
    ["ask", "Compare the operating margins of …"],
    ["ask", "How has revenue grown over five years at …"],
    ["research", "What are the main risks to the earnings of …"],
  ],
};

const form = byId("composer");
const box = byId("question");
const scroller = byId("scroller");
let turns = [];
let view = 0; // counts changes of address, so that a late reply is not shown in another conversation
let sending = false;
let chosen = null; // the earlier turn that the next question is about

const running = () => turns.find((turn) => turn.running);

/** By default the last turn that was answered: one that broke off has nothing to build on. */
function followed() {
  const open = turns.filter((turn) => turn.run.can_follow);
  return form.workflow.value === "ask" ? (chosen ?? open.findLast(({ run }) => run.result && !run.error) ?? open.at(-1)) : null;
}

function drawControls() {
  if (!running() && document.activeElement === byId("stop")) box.focus();
  byId("stop").hidden = !running();
  byId("send").hidden = Boolean(running());
  byId("send").disabled = sending;
  byId("following").hidden = !(chosen && followed());
  byId("following-title").textContent = chosen ? `About “${chosen.title}”` : "";
  box.placeholder = followed() ? "Ask a follow-up" : PROMPTS[form.workflow.value];
  document.title = joined(turns[0]?.title.slice(0, 60), "fincopilot");
}

function propose({ workflow, question }) {
  form.workflow.value = workflow;
  box.value = question.replace(/…$/, "");
  box.focus();
  drawControls();
}

const actions = {
  again: (turn) => propose(turn.run),
  followUp(turn) {
    chosen = turn;
    restoreAttachments(turn?.run.files ?? []);
    propose({ workflow: "ask", question: box.value });
  },
  async resume(turn) {
    complain(null);
    const run = await api.post(`runs/${turn.id}/resume`).catch(complain);
    if (!run) return;
    box.focus();
    watch(Object.assign(turn, { run, resumedAt: Date.now() }));
  },
};

function clear() {
  view += 1;
  for (const turn of turns) turn.leave();
  [turns, chosen] = [[], null];
  fill(byId("thread"));
  sweepCharts();
  closeEvidence();
}

function add(run) {
  const parent = turns.find((turn) => turn.id === run.follows);
  const turn = new Turn(run, actions, parent, parent === turns.at(-1));
  turns.push(turn);
  byId("welcome").hidden = true;
  byId("thread").append(turn.element);
  turn.element.scrollIntoView();
  watch(turn);
  return turn;
}

async function watch(turn) {
  const wasRunning = turn.running;
  drawControls();
  if (wasRunning) watchPreparation(running);
  await turn.follow();
  drawControls();
  // A long answer is read from its beginning, unless the reader is busy further up.
  const passed = scroller.scrollTop > turn.element.offsetTop || turn.run.workflow === "calc";
  if (turn === turns.at(-1) && (!wasRunning || (passed && byId("evidence").hidden))) turn.element.scrollIntoView();
  if (wasRunning) refreshHistory().catch(complain);
}

/** On a small screen it would cover the answer. */
const showBeside = (turn) => panelCovers.matches || showSheet(turn);

async function showAddress() {
  clear();
  closeSheet();
  clearAttachments();
  complain(null);
  const [opened, id] = [view, location.hash.slice(1).split(",").at(-1)];
  byId("welcome").hidden = Boolean(id);
  drawControls();
  refreshHistory().catch(complain);
  if (!id) return box.focus();
  const conversation = await api.get(`conversations/${encodeURIComponent(id)}`).catch(complain);
  const runs = await Promise.all((conversation?.turns ?? []).map(({ run_id }) => api.get(`runs/${run_id}`).catch(complain)));
  if (view !== opened) return;
  runs.filter(Boolean).forEach(add);
  byId("welcome").hidden = turns.length > 0;
  if (!turns.length) return;
  restoreAttachments(turns.at(-1).run.files);
  showBeside(turns.at(-1));
}

/** Shows a run that was just started: as the next turn, or as a new conversation. */
function begin(run) {
  if (!run.follows) {
    clear();
    history.pushState(null, "", `#${run.run_id}`);
  }
  chosen = null;
  form.workflow.value = "ask";
  return add(run);
}

/** Gives the new turn, unless the reader has gone to another conversation meanwhile. */
async function start(asked, parent) {
  const opened = view;
  complain(null);
  const run = await api.post("runs", { ...asked, follows: parent?.id, files: await attachedIds() });
  const turn = view === opened ? begin(run) : null;
  refreshHistory().catch(complain);
  return turn;
}

async function send() {
  await ready; // starting shows the address, which would sweep this question's run away
  const [question, workflow] = [box.value.trim(), form.workflow.value];
  if (!question || sending || running()) return;
  sending = true;
  drawControls();
  try {
    const turn = await start({ question, workflow }, followed());
    if (box.value.trim() === question) box.value = "";
    if (turn) showBeside(turn);
  } catch (error) {
    complain(error); // the question stays in the box
  }
  sending = false;
  drawControls();
}

/** Follows a growing run, unless the reader has scrolled up. */
function keepInView() {
  let height = 0;
  new ResizeObserver(() => {
    const wasAtEnd = scroller.scrollTop + scroller.clientHeight >= height - 40;
    height = scroller.scrollHeight;
    if (turns.at(-1)?.running && wasAtEnd && byId("evidence").hidden) scroller.scrollTop = height;
  }).observe(byId("thread"));
}

function listen() {
  form.onchange = drawControls;
  form.onsubmit = (event) => {
    event.preventDefault();
    send();
  };
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  };
  byId("stop").onclick = () => api.post(`runs/${running().id}/stop`).catch(complain);
  byId("unfollow").onclick = () => actions.followUp(null);
  byId("new-sheet").onclick = () => showSheet(null, { focus: true });
  byId("skip").onclick = () => box.focus();
  // The page behind a panel that covers it is inert, so a click on it reaches the body.
  addEventListener("click", ({ target }) => target === document.body && panelCovers.matches && (closeEvidence() || closeSheet()));
  addEventListener("hashchange", showAddress);
  addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open]")) return;
    if (event.key === "Escape") {
      closeEvidence() || closeSheet();
      toggleSidebar(false);
    } else if (event.key === "/" && !event.target.matches("input, textarea")) {
      event.preventDefault();
      box.focus();
    }
  });
}

async function open() {
  startSidebar();
  startEvidence();
  startSaved();
  startSheet((question, parent) => start({ question, workflow: "calc" }, parent));
  listen();
  keepInView();
  const about = await api.get("about");
  byId("about").textContent = MARKETS[about.market];
  startAttachments(about);
  const example = ([workflow, question]) =>
    make("button", { type: "button", click: () => propose({ workflow, question }) }, make("span.label", workflow), question);
  fill(byId("examples"), (EXAMPLES[about.market] ?? EXAMPLES.other).map(example));
  watchPreparation(running);
  await showAddress();
}

const ready = open().catch(complain);
