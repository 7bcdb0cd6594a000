// The plan of one run, kept up to date from its events.

import { announce, capital, count, duration, fill, joined, make } from "./dom.js";

const STAGES = { planning: "Planning", solving: "Gathering data", writing: "Writing", reviewing: "Reviewing" };

export class Plan {
  #steps = new Map();
  #title = make("span", "Starting");
  #clock = make("span.clock");
  #list = make("ol");
  #notices = make("div.notices");
  element = make("details.plan", make("summary", this.#title, this.#clock), this.#notices, this.#list);

  /** Takes any event, and ignores those that say nothing about the plan. */
  apply(event) {
    this[`on_${event.type}`]?.(event);
  }

  showTime(seconds) {
    this.#clock.textContent = duration(seconds);
  }

  finish(answer) {
    for (const [id, step] of this.#steps) {
      this.#mark(id, answer?.subtasks.find((subtask) => subtask.id === id)?.status ?? step.ended ?? "unfinished");
    }
    const calls = this.#list.querySelectorAll("code").length;
    this.#title.textContent = joined("Plan", count(this.#steps.size, "subtask"), calls && count(calls, "call"));
    this.#clock.textContent = answer ? duration(answer.usage.seconds) : "";
    this.element.hidden = !this.#steps.size;
    // A long plan would push the answer out of sight.
    this.element.open = !answer || this.#steps.size <= 3;
  }

  on_stage({ name }) {
    this.#title.textContent = `${STAGES[name] ?? capital(name)}…`;
    announce(this.#title.textContent);
  }

  on_notice({ text }) {
    this.#notices.append(make("p", text));
    if (this.#notices.children.length > 4) this.#notices.firstChild.remove();
  }

  on_reviewed({ review }) {
    const verdict = review.approved ? "approved" : review.objections.join(" ");
    this.on_notice({ text: `Review ${review.rounds}: ${verdict}` });
  }

  on_subtasks_added({ subtasks }) {
    for (const { id, question, depends_on, role, reason } of subtasks.filter(({ id }) => !this.#steps.has(id))) {
      const remark = joined(capital(role), depends_on.length && `after ${depends_on.join(", ")}`, reason);
      const state = make("span.unseen");
      const element = make("li.step", `${id}. ${question}`, remark && make("span.soft", ` · ${remark}`), state);
      this.#steps.set(id, { element, state });
      this.#list.append(element);
      this.#mark(id, "waiting");
    }
  }

  on_subtask_started({ subtask }) {
    this.#mark(subtask, "running");
  }

  on_tool_called({ subtask, tool, arguments: given, error }) {
    const values = Object.values(given).filter((value) => value != null).flat().join(", ");
    const short = values.length > 80 ? `${values.slice(0, 80)}…` : values;
    const line = make(error ? "p.fault" : "p", make("code", tool), ` ${joined(short, error)}`);
    const step = this.#steps.get(subtask)?.element;
    // Two measures of one statement ask for the same table.
    if (step && ![...step.children].some((shown) => shown.textContent === line.textContent)) step.append(line);
  }

  on_subtask_finished({ outcome: { subtask, gaps, findings } }) {
    const step = this.#steps.get(subtask);
    if (!step) return;
    step.ended = !gaps.length ? "done" : findings.length ? "partial" : "failed";
    this.#mark(subtask, step.ended);
  }

  #mark(id, state) {
    const step = this.#steps.get(id);
    if (!step) return;
    step.element.dataset.state = state;
    fill(step.state, ` (${state})`);
  }
}
