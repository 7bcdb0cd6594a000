// Saved worksheets and watches: kept from the worksheet's panel, and run or removed in a dialog.

import * as api from "./api.js";
import { byId, complain, confirmed, count, fill, joined, make, moment, showDialog } from "./dom.js";
import { refreshHistory } from "./sidebar.js";
import { sayOfSheet, sheetAsShown } from "./sheet.js";

const STATES = { new: "Not checked yet", true: "True", false: "False", failed: "Could not be checked" };
const path = (kind, name) => `${kind}/${encodeURIComponent(name)}`;

async function keep(kind, title, bodyOf) {
  const shown = await sheetAsShown();
  const name = shown && (await confirmed({ title, label: "Name", action: "Save" }));
  if (!name) return;
  const taken = (await api.get(kind)).some((each) => each.name === name);
  if (taken && (await confirmed({ title: `Replace “${name}”?`, text: "There is one of that name already.", action: "Replace" })) === null) return;
  await api.send("PUT", path(kind, name), { ...bodyOf(shown), force: taken });
  sayOfSheet(`Saved as “${name}”. It is in the menu, under “Saved and watched”.`);
}

async function showSaved() {
  const [sheets, watches] = [make("ul.saved"), make("ul.saved")];
  const [problem, news] = [make("p.problem", { role: "alert" }), make("p", { role: "status" })];

  /** One thing at a time, with its failure shown here, and the lists drawn anew after it. */
  const doing = (act, words) => async (event) => {
    event.preventDefault();
    if (dialog.ariaBusy) return;
    dialog.ariaBusy = true;
    fill(problem);
    fill(news, words);
    const told = await act(event.currentTarget).catch((error) => void fill(problem, error.message));
    if (dialog.open) await draw().catch((error) => fill(problem, error.message));
    fill(news, told);
    dialog.ariaBusy = null;
    if (dialog.open && !dialog.contains(document.activeElement)) close.focus();
  };
  const remover = (kind, name) => {
    const remove = async () => {
      if ((await confirmed({ title: `Remove “${name}”?`, action: "Remove" })) !== null) await api.request(path(kind, name), { method: "DELETE" });
    };
    return make("button.quiet", { type: "button", "aria-label": `Remove ${name}`, click: doing(remove) }, "Remove");
  };
  const described = ({ name, question, worksheet, fault }) => [make("h4", name), question && make("p.soft", question), fault ? make("p.problem", fault) : make("pre", worksheet)];
  const sheet = (saved) => {
    const run = async (form) => {
      const started = await api.post(`${path("sheets", saved.name)}/run`, { companies: form.companies.value.trim() || null });
      dialog.close();
      location.hash = started.run_id;
    };
    const others = make("input", { name: "companies", placeholder: "For other companies: ACME, …", "aria-label": `Companies for ${saved.name}` });
    const controls = [others, make("button", { "aria-label": `Run ${saved.name}` }, "Run"), remover("sheets", saved.name)];
    return make("li", described(saved), make("form.row", { submit: doing(run) }, controls));
  };
  const watch = (watched) => {
    const { status, checked_at, reason, last_alert } = watched;
    const alert = last_alert && make("a", { href: `#${last_alert.run_id}`, click: () => dialog.close() }, `Fired ${moment(last_alert.at)}`);
    const state = make("span", joined(STATES[status], checked_at && moment(checked_at), reason));
    return make("li", described(watched), make("p.row", state, alert, remover("watches", watched.name)));
  };

  async function draw() {
    const [saved, watched] = await Promise.all([api.get("sheets"), api.get("watches")]);
    fill(sheets, saved.length ? saved.map(sheet) : make("li.soft", "None yet. Open an answer's worksheet, and save it there."));
    fill(watches, watched.map(watch));
    checker.hidden = !watched.length;
  }

  async function add(form) {
    await api.send("PUT", path("watches", form.called.value.trim()), { condition: form.condition.value });
    form.reset();
    return "The watch is added. Make sure that its formula says what you mean.";
  }

  async function check() {
    const { fired, failed } = await api.post("watches/check");
    refreshHistory().catch(complain);
    const names = (alerts) => alerts.map(({ name }) => name).join(", ");
    return joined(fired.length ? `Fired: ${names(fired)}` : "Nothing has turned true", failed.length && `${count(failed.length, "check")} failed: ${names(failed)}`);
  }

  const field = (label, name, placeholder) => make("label", label, make("input", { name, placeholder, required: "", autocomplete: "off" }));
  const checker = make("button", { type: "button", click: doing(check, "Checking on fresh data…") }, "Check now");
  const close = make("button", { type: "button", click: () => dialog.close() }, "Close");
  const fields = [field("Name", "called", "cheap"), field("Condition, as a formula or in words", "condition", 'close("ACME") < 50')];
  const adder = make("form.row", { submit: doing(add, "Adding…") }, fields, make("button", "Add watch"));
  await draw();
  const dialog = showDialog("Saved and watched", make("h3.label", "Worksheets"), sheets, make("h3.label", "Watches"), watches, adder, problem, news, make("p.buttons", checker, close));
  dialog.classList.add("wide");
}

export function startSaved() {
  const failed = (error) => sayOfSheet(error.message, true);
  byId("open-saved").onclick = () => showSaved().catch(complain);
  byId("save-sheet").onclick = () => keep("sheets", "Save this worksheet", ({ run_id, worksheet }) => (run_id ? { run_id } : { worksheet })).catch(failed);
  byId("watch-sheet").onclick = () => keep("watches", "Watch for this to turn true", ({ worksheet }) => ({ condition: worksheet })).catch(failed);
}
