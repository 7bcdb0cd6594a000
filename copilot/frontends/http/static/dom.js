// Small helpers. Text from a user, a vendor or a model only ever becomes a text node.

export const byId = (id) => document.getElementById(id);
export const sidebarCovers = matchMedia("(width < 1200px)");
export const panelCovers = matchMedia("(width < 820px)");

/** On a narrow screen a panel lies over the page, and is then a dialog. */
export function showPanel(panel) {
  panel.hidden = false;
  panel.role = panelCovers.matches ? "dialog" : null;
  panel.ariaModal = panelCovers.matches ? "true" : null;
  byId("main").inert = panelCovers.matches;
}

/** `make("p.soft", {title: "…"}, "text", child)`; the attributes are optional, and empty children are left out. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function") element.addEventListener(name, value);
      else if (value != null) element.setAttribute(name, value);
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** A link only for a web address: a vendor could name any scheme. */
export function link(url, text) {
  return /^https?:\/\//i.test(url ?? "") ? make("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : text;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

/** It leaves the page when it is closed. */
export function showDialog(title, ...parts) {
  const dialog = make("dialog", { "aria-label": title, close: () => dialog.remove() }, make("h2", title), parts);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Asks before acting, and with `label` for a line of text. Gives that text, or null if the reader declines. */
export function confirmed({ title, text, label, value = "", action }) {
  const field = label && make("input", { value, maxlength: 200, autocomplete: "off" });
  const cancel = make("button", { type: "button", click: () => dialog.close() }, "Cancel");
  const buttons = make("p.buttons", cancel, make("button.primary", { value: "yes" }, action));
  const dialog = showDialog(title, make("form", { method: "dialog" }, text && make("p", text), field && make("label", label, field), buttons));
  field?.select();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue ? (field?.value.trim() ?? "") : null)));
}

export function announce(text) {
  byId("announcer").textContent = text;
}

export function complain(error) {
  byId("problem").textContent = error?.message ?? "";
  byId("problem").hidden = !error;
}
