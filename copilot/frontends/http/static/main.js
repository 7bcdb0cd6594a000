// The conversation and the box to ask in. The address holds the ids of the runs shown, so a reload loses nothing.

import * as api from "./api.js";
import { attachedIds, clearAttachments, startAttachments } from "./attachments.js";
import { byId, complain, fill, joined, make } from "./dom.js";
import { closeEvidence, startEvidence } from "./evidence.js";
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

const ids = () => turns.map((turn) => turn.run.run_id);
const isFollowUp = () => form.workflow.value === "ask" && Boolean(turns.at(-1)?.run.can_follow);

function drawControls() {
  const running = Boolean(turns.at(-1)?.running);
  if (!running && document.activeElement === byId("stop")) box.focus();
  byId("stop").hidden = !running;
  byId("send").hidden = running;
  byId("send").disabled = sending;
  box.placeholder = isFollowUp() ? "Ask a follow-up" : PROMPTS[form.workflow.value];
  document.title = joined(turns[0]?.run.question.slice(0, 60), "fincopilot");
}

function propose({ workflow, question }) {
  form.workflow.value = workflow;
  box.value = question.replace(/…$/, "");
  box.focus();
  drawControls();
}

function clear() {
  view += 1;
  for (const turn of turns) turn.leave();
  turns = [];
  fill(byId("thread"));
  closeEvidence();
}

async function add(run) {
  const turn = new Turn(run, propose);
  const wasRunning = turn.running;
  turns.push(turn);
  byId("welcome").hidden = true;
  byId("thread").append(turn.element);
  turn.element.scrollIntoView();
  drawControls();
  await turn.follow();
  drawControls();
  // A long answer is read from its beginning, unless the reader is busy further up.
  const passed = scroller.scrollTop > turn.element.offsetTop && byId("evidence").hidden;
  if (turn === turns.at(-1) && (passed || !wasRunning)) turn.element.scrollIntoView();
  if (wasRunning) refreshHistory().catch(complain);
}

async function showAddress() {
  clear();
  clearAttachments();
  complain(null);
  const [opened, wanted] = [view, location.hash.slice(1).split(",").filter(Boolean)];
  byId("welcome").hidden = wanted.length > 0;
  drawControls();
  if (!wanted.length) box.focus();
  refreshHistory(wanted).catch(complain);
  for (const id of wanted) {
    const run = await api.get(`runs/${encodeURIComponent(id)}`).catch(complain);
    if (run && view === opened) add(run);
  }
}

async function send() {
  await ready; // starting shows the address, which would sweep this question's run away
  const [question, workflow, opened] = [box.value.trim(), form.workflow.value, view];
  if (!question || sending || turns.at(-1)?.running) return;
  const follows = isFollowUp() ? ids().at(-1) : null;
  sending = true;
  complain(null);
  drawControls();
  try {
    const run = await api.post("runs", { question, workflow, follows, files: await attachedIds() });
    box.value = "";
    if (view === opened) {
      if (!follows) clear();
      form.workflow.value = "ask";
      add(run);
      history[follows ? "replaceState" : "pushState"](null, "", `#${ids().join(",")}`);
    }
    refreshHistory(ids()).catch(complain);
  } catch (error) {
    // The question stays in the box. If its conversation is over, sending it again begins a new one.
    if (follows && error.status === 410) turns.at(-1).run = await api.get(`runs/${follows}`).catch(() => turns.at(-1).run);
    complain(error);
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
  byId("stop").onclick = () => api.post(`runs/${ids().at(-1)}/stop`).catch(complain);
  byId("skip").onclick = () => box.focus();
  addEventListener("hashchange", showAddress);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      closeEvidence();
      toggleSidebar(false);
    } else if (event.key === "/" && !event.target.matches("input, textarea")) {
      event.preventDefault();
      box.focus();
    }
  });
}

async function start() {
  startSidebar();
  startEvidence();
  listen();
  keepInView();
  const about = await api.get("about");
  byId("about").textContent = MARKETS[about.market];
  startAttachments(about);
  const example = ([workflow, question]) =>
    make("button", { type: "button", click: () => propose({ workflow, question }) }, make("span.label", workflow), question);
  fill(byId("examples"), (EXAMPLES[about.market] ?? EXAMPLES.other).map(example));
  await showAddress();
}

const ready = start().catch(complain);
