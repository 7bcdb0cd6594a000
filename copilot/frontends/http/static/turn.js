// One run on the page: its question, its plan, the draft, and at last the checked answer.

import * as api from "./api.js";
import { announce, capital, complain, count, fill, joined, link, make, moment } from "./dom.js";
import { showEvidence } from "./evidence.js";
import { Plan } from "./plan.js";

export const KINDS = { ask: "Question", report: "Report", research: "Research" };
const STATUSES = { answered: "Answered", partial: "Partly answered", unanswered: "Unanswered" };
const FORMATS = { md: "Markdown", html: "HTML", xlsx: "Excel", ipynb: "Notebook", json: "JSON" };
const RETRY_MS = 2000;

export class Turn {
  #plan = new Plan();
  #body = make("div");
  #leaving = new AbortController();

  /** `again` puts the question back into the box. */
  constructor(run, again) {
    this.run = run;
    this.again = again;
    this.element = make(
      "article.turn",
      make("p.label", joined(KINDS[run.workflow], moment(run.started_at))),
      make(run.question.length > 160 ? "h1.question.long" : "h1.question", run.question),
      this.#plan.element,
      this.#body,
    );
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
    const clock = setInterval(() => this.#plan.showTime((Date.now() - new Date(this.run.started_at)) / 1000), 1000);
    while (!signal.aborted) {
      try {
        await this.#listen(signal);
        if (this.running) this.run = await api.get(`runs/${this.run.run_id}`);
        if (!this.running) break;
      } catch {
        if (!this.running) break;
        this.#plan.on_notice({ text: "The connection to the server is lost. Trying again." });
      }
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
    clearInterval(clock);
    if (!signal.aborted) this.#finish();
  }

  async #listen(signal) {
    let draft = null;
    for await (const event of api.events(this.run.run_id, signal)) {
      if (event.type === "run_started") {
        const plan = new Plan();
        plan.element.open = true;
        this.#plan.element.replaceWith(plan.element);
        this.#plan = plan;
      }
      this.#plan.apply(event);
      if (event.type === "stage") draft = null;
      if (event.type !== "draft_text" || !this.running) continue;
      if (!draft) {
        draft = make("p.prose");
        fill(this.#body, make("div.draft", make("p.label", "Draft · figures not checked yet"), draft));
      }
      draft.append(event.text);
    }
  }

  #finish() {
    const answer = this.run.result;
    this.#plan.finish(answer);
    fill(this.#body, answer ? this.#answer(answer) : this.#interrupted());
    announce(answer ? STATUSES[answer.status] : "Stopped");
  }

  #interrupted() {
    return make(
      "div.callout",
      make("p.label", "Stopped"),
      make("p", "Its finished steps are saved. To go on: ", make("code", `fincopilot runs resume ${this.run.run_id}`)),
      make("button", { type: "button", click: () => this.again(this.run) }, "Ask again"),
    );
  }

  #answer(answer) {
    const gaps = answer.gaps.filter((gap) => gap !== answer.error && gap !== answer.answer);
    const onlyError = answer.error && answer.error === answer.answer;
    return [
      !onlyError && this.#prose(),
      answer.error && make("div.callout.bad", make("p.label", "The run broke off"), make("p", answer.error)),
      listed("Not found", gaps),
      listed("The reviewer still objects", answer.review?.approved ? [] : (answer.review?.objections ?? [])),
      verdict(answer),
      answer.tree.length > 0 && make("details.more", make("summary", "Question tree"), branches(answer.tree, null)),
      answer.sources.length > 0 && sources(answer.sources),
      make("div.exports", make("span", "Export"), Object.keys(FORMATS).map((format) => this.#exporter(format))),
    ];
  }

  #prose() {
    // The server's HTML is escaped already. A template holds it inert until the charts have addresses that need no token.
    const template = document.createElement("template");
    template.innerHTML = this.run.html;
    for (const image of template.content.querySelectorAll("img")) {
      const path = image.getAttribute("src").replace("/api/v1/", "");
      image.removeAttribute("src");
      image.onload = () => URL.revokeObjectURL(image.src);
      api.download(path).then(({ url }) => (image.src = url), complain);
    }
    const prose = make("div.prose", template.content);
    for (const anchor of prose.querySelectorAll("a[href^='http']")) anchor.target = "_blank";
    const figures = [...prose.querySelectorAll("[data-figure]")];
    for (const element of figures) {
      const open = (event) => {
        event.preventDefault();
        showEvidence(this.run, figures, element);
      };
      Object.assign(element, { ariaExpanded: "false", onclick: open });
      element.onkeydown = (event) => void (["Enter", " "].includes(event.key) && open(event));
    }
    return prose;
  }

  #exporter(format) {
    const download = async () => {
      const { url, name } = await api.download(`runs/${this.run.run_id}/export?format=${format}`);
      make("a", { href: url, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(url), 60_000);
    };
    return make("button.quiet", { type: "button", click: () => download().catch(complain) }, FORMATS[format]);
  }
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
