// What a run is busy with, and what the server is preparing.

import * as api from "./api.js";
import { announce, byId, capital, complain, duration, fill, make, pause } from "./dom.js";

const STAGES = { planning: "Writing the worksheet", solving: "Working it out", writing: "Writing", reviewing: "Reviewing" };
const POLL_MS = 1000;

export class Progress {
  #title = make("span", "Starting…");
  #clock = make("span.clock");
  #waiting = make("p.waiting", { hidden: "" });
  #notices = make("div.notices");
  element = make("div.progress", make("p", this.#title, this.#clock), this.#notices, this.#waiting);

  /** Takes any event, and ignores those that say nothing of progress. */
  apply(event) {
    this.#waiting.hidden = event.type !== "waiting";
    this[`on_${event.type}`]?.(event);
  }

  tick(began) {
    this.#clock.textContent = duration((Date.now() - began) / 1000);
  }

  on_run_started() {
    fill(this.#notices);
  }

  on_stage({ name }) {
    this.#title.textContent = `${STAGES[name] ?? capital(name)}…`;
    announce(this.#title.textContent);
  }

  on_waiting({ what, seconds }) {
    const first = !this.#waiting.textContent;
    const awaited = what.join(" and ") || "the language model or the data tools to start";
    this.#waiting.textContent = `Waiting for ${awaited}: no news for ${duration(seconds)}. You can stop now and resume later.`;
    if (first) announce(this.#waiting.textContent);
  }

  on_notice({ text }) {
    if (this.#notices.lastChild?.textContent !== text) this.#notices.append(make("p", text));
    if (this.#notices.children.length > 4) this.#notices.firstChild.remove();
  }

  on_reviewed({ review }) {
    const verdict = review.approved ? "approved" : review.objections.join(" ");
    this.on_notice({ text: `Review ${review.rounds}: ${verdict}` });
  }
}

let watching = false;

/** Shows downloads and builds until the server is ready and `busy()` is false: a model is fetched at its first use. */
export async function watchPreparation(busy) {
  if (watching) return;
  watching = true;
  try {
    for (let ready = false; !ready || busy(); await pause(POLL_MS)) {
      const state = await api.post("prepare");
      ready = state.ready;
      byId("preparing").hidden = !state.progress.length;
      fill(byId("bars"), state.progress.map(bar));
    }
  } catch (error) {
    if (error.status) complain(error);
  }
  byId("preparing").hidden = true;
  watching = false;
}

function bar({ label, done, total }) {
  const share = total ? ` · ${Math.floor((100 * done) / total)}%` : "";
  return make("label", label + share, make("progress", total ? { max: total, value: done } : {}));
}
