// One run on the page: its question, its progress, the draft, and at last the checked answer.

import * as api from "./api.js";
import { drawChart, sweepCharts } from "./charts.js";
import { announce, capital, complain, count, duration, fill, joined, link, make, moment, pause } from "./dom.js";
import { evidenceButtons } from "./evidence.js";
import { Progress } from "./progress.js";
import { refreshSheet, showSheet } from "./sheet.js";
import { enliven } from "./tables.js";

export const KINDS = { ask: "Question", calc: "Worksheet", report: "Report", research: "Research" };
export const STATUSES = {
  answered: "Answered",
  partial: "Partly answered",
  unanswered: "Unanswered",
  running: "Running",
  interrupted: "Stopped",
  unreadable: "Damaged",
};
const FORMATS = { md: "Markdown", html: "HTML", xlsx: "Excel", ipynb: "Notebook", json: "JSON" };
const SHEET_EVENTS = ["worksheet_written", "subtasks_added", "subtask_started", "subtask_finished"];
const RETRY_MS = 2000;
const HEADING_LINES = 4;

export class Turn {
  #body = make("div.body");
  #outdated = make("p.outdated", { hidden: "" }, "Before the change. This answer is from the earlier worksheet; the new one is below.");
  #leaving = new AbortController();

  /** `page` has `again`, `followUp` and `resume`, which each take the turn. `parent` is the turn that it follows. */
  constructor(run, page, parent, isNext) {
    Object.assign(this, { run, page, id: run.run_id });
    const isEdit = run.workflow === "calc" && parent;
    const before = new Set(parent?.run.result?.worksheet.split("\n"));
    const lines = run.question.split("\n").filter((line) => !before.has(line));
    const formulas = lines.slice(0, HEADING_LINES).join("\n") + (lines.length > HEADING_LINES ? "\n…" : "");
    this.title = run.workflow === "calc" ? formulas || "Worked out again" : run.question;
    this.element = make(
      "article.turn",
      make("p.label", joined(isEdit ? "Worksheet changed" : KINDS[run.workflow], moment(run.started_at))),
      make(`h1.question${run.workflow === "calc" ? ".formulas" : this.title.length > 160 ? ".long" : ""}`, this.title),
      parent && !isNext && make("p.context", `Follows “${parent.title}”`),
      run.files.length > 0 && make("p.context", `With ${run.files.map(({ name }) => name).join(", ")}`),
      this.#outdated,
      this.#body,
    );
    if (isEdit && lines.length) parent.#outdated.hidden = false;
  }

  get running() {
    return this.run.status === "running";
  }

  leave() {
    this.#leaving.abort();
  }

  /** Shows the run until it ends or the reader leaves. A lost connection is taken up again. */
  async follow() {
    const { signal } = this.#leaving;
    const [progress, draft, watched] = [new Progress(), make("div"), this.running];
    const clock = setInterval(() => progress.tick(this.resumedAt ?? new Date(this.run.started_at)), 1000);
    fill(this.#body, progress.element, draft, make("p.tools", this.#sheetButton()));
    while (this.running && !signal.aborted) {
      try {
        await this.#listen(progress, draft, signal);
        this.run = await api.get(`runs/${this.id}`);
      } catch (error) {
        if (error.status === 404) this.run = { ...this.run, status: "interrupted" };
        progress.on_notice({ text: "The connection to the server is lost. Trying again." });
      }
      if (this.running) await pause(RETRY_MS);
    }
    clearInterval(clock);
    if (signal.aborted) return;
    const hadFocus = this.#body.contains(document.activeElement);
    fill(this.#body, this.run.result ? this.#answer(this.run.result) : this.#stopped(), this.#actions());
    if (hadFocus) this.#body.querySelector(".tools:last-child button").focus();
    sweepCharts();
    refreshSheet(this);
    if (watched) announce(STATUSES[this.run.status]);
  }

  async #listen(progress, place, signal) {
    let draft = null;
    for await (const event of api.events(this.id, signal)) {
      progress.apply(event);
      if (SHEET_EVENTS.includes(event.type)) refreshSheet(this);
      if (event.type === "stage") draft = null;
      if (event.type !== "draft_text") continue;
      if (!draft) {
        draft = make("p.prose");
        fill(place, make("div.draft", make("p.label", "Draft · figures not checked yet"), draft));
      }
      // A writer refers to a result by a name in braces, and code fills in the figure when it has finished.
      draft.written = (draft.written ?? "") + event.text;
      draft.textContent = draft.written.replace(/\{\w*\}?/g, "…");
    }
  }

  #stopped(label = "Stopped", text = "What was finished is saved, and resuming does not repeat it.") {
    const button = (kind, words, act) => make(kind, { type: "button", click: () => act(this) }, words);
    return make(
      this.run.error ? "div.callout.bad" : "div.callout",
      make("p.label", label),
      make("p", text),
      make("p.buttons", button("button.primary", "Resume", this.page.resume), this.run.workflow !== "calc" && button("button", "Ask again", this.page.again)),
    );
  }

  #answer(answer) {
    const { error, gaps, can_resume } = this.run;
    const saidAll = answer.status === "unanswered" && answer.gaps.every((gap) => answer.answer.includes(gap));
    return [
      !error && this.#prose(),
      listed("Not found", saidAll && !error ? [] : gaps),
      can_resume && (error ? this.#stopped("The run broke off", error) : this.#stopped("Cut short")),
      listed("The reviewer still objects", answer.review?.approved ? [] : (answer.review?.objections ?? [])),
      verdict(answer),
      answer.tree.length > 0 && make("details.more", make("summary", "Question tree"), branches(answer.tree, null)),
      answer.sources.length > 0 && sources(answer.sources),
      !error && make("details.more", make("summary", "Export"), make("p.tools", Object.keys(FORMATS).map((format) => this.#exporter(format)))),
    ];
  }

  #sheetButton() {
    return make("button", { type: "button", click: () => showSheet(this, { focus: true }) }, "Worksheet");
  }

  #actions() {
    const followUp = this.run.result && this.run.can_follow && make("button", { type: "button", click: () => this.page.followUp(this) }, "Follow up");
    return make("p.tools.actions", this.#sheetButton(), followUp);
  }

  #prose() {
    // The server's HTML is escaped already. A template holds it inert until the charts have addresses that need no token.
    const template = document.createElement("template");
    template.innerHTML = this.run.html;
    const images = [...template.content.querySelectorAll("img")].map((image) => [image, image.getAttribute("src").replace("/api/v1/", "")]);
    for (const [image] of images) image.removeAttribute("src");
    const prose = make("div.prose", template.content);
    for (const [image, path] of images) showChart(image, path).catch(complain);
    for (const anchor of prose.querySelectorAll("a[href^='http']")) anchor.target = "_blank";
    evidenceButtons([...prose.querySelectorAll("[data-figure]")], ({ dataset }) => `runs/${this.id}/figures/${dataset.figure}`);
    const findingOf = (cell) => {
      const figure = this.run.result.figures[cell.querySelector("[data-figure]")?.dataset.figure];
      return figure?.text === cell.textContent.trim() ? figure.finding : null;
    };
    for (const table of prose.querySelectorAll("table")) enliven(table, findingOf);
    return prose;
  }

  #exporter(format) {
    const download = async () => {
      const { url, name } = await api.download(`runs/${this.id}/export?format=${format}`);
      make("a", { href: url, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(url), 60_000);
    };
    return make("button.quiet", { type: "button", click: () => download().catch(complain) }, FORMATS[format]);
  }
}

/** An older run has only the picture. */
async function showChart(image, path) {
  const plot = await api.get(`${path}?format=json`).catch(() => null);
  if (plot) return drawChart(image.parentElement.matches("p") && image.parentElement.childNodes.length === 1 ? image.parentElement : image, plot);
  image.onload = () => URL.revokeObjectURL(image.src);
  image.src = (await api.download(path)).url;
}

function listed(title, items) {
  return items.length > 0 && make("div.callout", make("p.label", title), make("ul", items.map((item) => make("li", item))));
}

function verdict({ status, clarification, figures, usage, model, review }) {
  const traced = figures.filter((figure) => figure.traced).length;
  const facts = joined(
    figures.length && `${traced} of ${count(figures.length, "figure")} traced`,
    review?.approved && "reviewed",
    model,
    usage.seconds >= 1 && duration(usage.seconds),
    usage.model_calls && count(usage.input_tokens + usage.output_tokens, "token"),
    usage.cost_usd && `$${usage.cost_usd.toFixed(usage.cost_usd < 0.01 ? 4 : 2)}`,
  );
  const badge = clarification ? make("span.badge.partial", "Needs your reply") : make(`span.badge.${status}`, STATUSES[status]);
  return make("p.verdict", badge, make("span", capital(facts)));
}

function branches(tree, parent) {
  const nodes = tree.filter((node) => node.parent === parent);
  return nodes.length > 0 && make("ul", nodes.map((node) => make("li", node.question, branches(tree, node.id))));
}

function sources(citations) {
  const line = ({ tool, provider, subject, data_date, fetched_at, url }) =>
    make(
      "li",
      make("code", tool),
      " ",
      link(url, subject || url),
      make("span.soft", ` · ${joined(provider, data_date && `data of ${data_date}`, `fetched ${moment(fetched_at)}`)}`),
    );
  return make("details.more", make("summary", count(citations.length, "source")), make("ul", citations.map(line)));
}
