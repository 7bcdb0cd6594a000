// An answer's tables: sorted by a click on a header, and copied as numbers that a spreadsheet can calculate with.

import { announce, make } from "./dom.js";

const order = new Intl.Collator(undefined, { numeric: true });

/** `findingOf(cell)` gives the `{value, unit}` behind a cell, which is known more exactly than it is shown. */
export function enliven(table, findingOf) {
  const headers = [...table.querySelectorAll("thead th")];
  const body = table.tBodies[0];
  if (!body) return;
  const written = [...body.rows];
  const valueOf = (cell) => findingOf(cell)?.value ?? cell.textContent.trim();

  function sort(header, column) {
    const next = { ascending: "descending", descending: null }[header.ariaSort];
    const direction = next === undefined ? "ascending" : next;
    for (const other of headers) other.ariaSort = other === header ? direction : null;
    const sign = direction === "ascending" ? 1 : -1;
    const compare = (one, other) => {
      const [a, b] = [one, other].map((row) => valueOf(row.cells[column]));
      if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1; // what is missing comes last, both ways
      return sign * (typeof a === "number" ? a - b : order.compare(a, b));
    };
    body.append(...(direction ? written.toSorted(compare) : written));
  }

  function copy({ target }) {
    const text = [...table.rows].map((row) => [...row.cells].map((cell) => field(cell, findingOf(cell))).join("\t")).join("\n");
    const write = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    // navigator.clipboard is missing on a page that comes over plain HTTP from another machine.
    addEventListener("copy", write);
    target.textContent = document.execCommand("copy") ? "Copied" : "The browser did not allow copying";
    removeEventListener("copy", write);
    announce(target.textContent);
    setTimeout(() => (target.textContent = "Copy table"), 2000);
  }

  headers.forEach((header, column) => {
    const words = header.textContent.trim() ? [...header.childNodes] : make("span.unseen", "Row");
    const button = make("button.sort", { type: "button", click: () => sort(header, column) });
    // A figure opens its evidence, and no control may stand inside another.
    if (header.querySelector("[data-figure]")) header.append(Object.assign(button, { ariaLabel: `Sort by ${header.textContent}` }));
    else header.append((button.append(...[words].flat()), button));
  });
  table.closest(".scroll").after(make("p.tools", make("button.quiet", { type: "button", click: copy }, "Copy table")));
}

function field(cell, finding) {
  if (typeof finding?.value === "number" && finding.unit !== "truth") {
    const scale = { fraction: 100, points: 100, percent: 1 }[finding.unit];
    return Number((finding.value * (scale ?? 1)).toPrecision(15)).toLocaleString(undefined, { useGrouping: false, maximumSignificantDigits: 15 }) + (scale ? "%" : "");
  }
  // A spreadsheet would run what begins like a formula, and would read on past a quotation mark.
  return cell.textContent.trim().replace(/\s+/g, " ").replace(/^[=+\-@"]/, "'$&");
}
