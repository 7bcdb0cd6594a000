// How an attached file was read: the rows that count, those that don't and why, and what each column is taken to mean.

import { capital, count, fill, joined, make, showDialog } from "./dom.js";

const KINDS = { table: "a table", positions: "holdings", trades: "trades" };
const ROLES = { unit_cost: "Cost of one share", cost: "Whole cost", value: "Market value", as_of: "Day of the holdings", acquired: "Day bought", traded: "Day traded", sold: "Day sold" };
const sum = (tables, name) => tables.reduce((total, table) => total + table[name], 0);

export function inBrief({ problem, tables, passages, pages }) {
  if (tables.length) return joined(count(sum(tables, "rows_used"), "row"), sum(tables, "rows_left_out") && `${sum(tables, "rows_left_out")} left out`);
  return passages ? joined(pages ? count(pages, "page") : count(passages, "passage"), problem && "in part") : "cannot be read";
}

/** `correct(roles)` takes the changed tables' roles, and fails where the file speaks against them. */
export function showReading(name, reading, correct) {
  const [changed, problem] = [{}, make("p.problem", { role: "alert" })];
  const table = (read) => {
    const choose = () => (changed[read.name] = Object.fromEntries(choices.map((choice) => [choice.name, choice.value])));
    const choices = read.columns.map((column) => {
      const option = (role) => make("option", { value: role, selected: role === column.role ? "" : null }, ROLES[role] ?? capital(role.replace("_", " ") || "Nothing special"));
      return make("select", { name: column.name, "aria-label": `Meaning of ${column.header}`, change: choose }, ["", ...reading.roles].map(option));
    });
    const row = ({ header, example }, place) => make("tr", make("th", { scope: "row" }, header || "(no header)"), make("td", example), make("td", choices[place]));
    return [
      reading.tables.length > 1 && make("h3", read.name),
      make("p", `Read as ${KINDS[read.kind]}: ${count(read.rows_used, "row")} used, ${read.rows_left_out} left out.`),
      read.reasons.length + read.notes.length > 0 && make("ul.soft", [...read.reasons, ...read.notes].map((text) => make("li", text))),
      make("div.scroll", make("table", make("thead", make("tr", ["Column", "Example", "Means"].map((words) => make("th", words)))), make("tbody", read.columns.map(row)))),
    ];
  };
  const apply = () => correct(changed).then(() => dialog.close(), (error) => fill(problem, error.message));
  const dialog = showDialog(
    name,
    reading.problem && make("p.callout", reading.problem),
    reading.passages > 0 && make("p", `Read as a document: ${joined(reading.pages && count(reading.pages, "page"), count(reading.passages, "passage"))}.`),
    reading.tables.map(table),
    problem,
    make("p.buttons", make("button", { type: "button", click: () => dialog.close() }, "Close"), reading.tables.length > 0 && make("button.primary", { type: "button", click: apply }, "Use these meanings")),
  );
  dialog.classList.add("wide");
}
