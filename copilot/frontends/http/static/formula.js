// A box for one formula. It completes the names of functions and of earlier lines, and says how a call is written.

import * as api from "./api.js";
import { announce, fill, make } from "./dom.js";

const MOST_OFFERS = 7;
const list = make("ul.offers", { id: "offers", role: "listbox", "aria-label": "Completions" });
const hint = make("p.hint");
let functions = null;
let offers = [];
let chosen = 0;

/** `names()` gives those of the lines above it. */
export function formulaBox(text, names) {
  const plain = { spellcheck: "false", autocapitalize: "off", autocomplete: "off", "aria-autocomplete": "list" };
  const box = make("textarea.formula", { rows: 1, placeholder: 'revenue("ACME", "2021")', ...plain });
  box.value = text;
  box.addEventListener("focus", () => (functions ??= api.get("functions").catch(() => ((functions = null), []))));
  box.addEventListener("input", async () => offer(box, (await functions) ?? [], names()));
  box.addEventListener("blur", () => {
    close(box);
    hint.remove();
  });
  box.addEventListener("keydown", (event) => {
    const by = { ArrowDown: 1, ArrowUp: offers.length - 1 }[event.key];
    if (!offers.length || event.isComposing) return;
    if (by !== undefined) choose(box, (chosen + by) % offers.length);
    else if (event.key === "Escape") close(box);
    else if (["Enter", "Tab"].includes(event.key) && !event.shiftKey) accept(box, offers[chosen]);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
  return box;
}

/** What stands before the cursor, without quoted text; null inside such text. */
function typed(box) {
  const code = box.value.slice(0, box.selectionStart).replace(/"(\\.|[^"\\])*"|'(\\.|[^'\\])*'/g, "0");
  return { code, word: /["']/.test(code) ? "" : (code.match(/\b[a-z_]\w*$/i)?.[0] ?? "") };
}

function offer(box, known, names) {
  if (document.activeElement !== box) return;
  let { code, word } = typed(box);
  const all = [...names.map((name) => ({ name, doc: "a line above" })), ...known];
  const rank = ({ name }) => (name.startsWith(word) ? 0 : 1);
  // A whole name of a line needs no completing, and Enter then runs the worksheet.
  const fitting = word.length > 1 && !names.includes(word) ? all.filter(({ name }) => name.includes(word)) : [];
  offers = fitting.toSorted((a, b) => rank(a) - rank(b) || a.name.length - b.name.length).slice(0, MOST_OFFERS);
  while (/\([^()]*\)/.test(code)) code = code.replace(/\([^()]*\)/g, " ");
  const called = known.find(({ name }) => name === code.match(/(\w+)\([^(]*$/)?.[1]);
  if (called) box.after(fill(hint, make("code", called.usage), ` ${called.doc}`));
  else hint.remove();
  if (!offers.length) return close(box);
  const option = (each, place) => {
    const take = (event) => (event.preventDefault(), accept(box, each));
    return make("li", { id: `offer-${place}`, role: "option", mousedown: take }, make("code", each.usage ?? each.name), make("span.soft", each.doc));
  };
  box.after(fill(list, offers.map(option)));
  box.setAttribute("aria-controls", list.id);
  choose(box, 0);
  list.scrollIntoView({ block: "nearest" });
}

function choose(box, place) {
  chosen = place;
  [...list.children].forEach((option, other) => (option.ariaSelected = other === place));
  box.setAttribute("aria-activedescendant", `offer-${place}`);
  announce(offers[place].name);
}

function accept(box, { name, usage }) {
  const end = box.selectionStart + box.value.slice(box.selectionStart).match(/^\w*/)[0].length;
  box.setRangeText(name + (usage && box.value[end] !== "(" ? "(" : ""), box.selectionStart - typed(box).word.length, end, "end");
  close(box);
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

function close(box) {
  offers = [];
  list.remove();
  box.removeAttribute("aria-controls");
  box.removeAttribute("aria-activedescendant");
}
