const dialog = document.querySelector("dialog");

function show(event) {
  const figure = event.target.closest("[data-figure]");
  if (!figure) return;
  event.preventDefault();
  const entry = document.querySelector(`[data-explains="${figure.dataset.figure}"]`);
  const statement = document.createElement("p");
  statement.textContent = entry.querySelector("summary span").textContent;
  document.getElementById("dialog-title").textContent = figure.textContent;
  document.getElementById("dialog-body").replaceChildren(statement, entry.querySelector(".explanation").cloneNode(true));
  dialog.showModal();
  dialog.scrollTop = 0;
}

document.addEventListener("click", show);
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" || event.key === " ") show(event);
});
dialog.addEventListener("click", (event) => {
  // The dialog itself is the target only of clicks on its backdrop.
  if (event.target === dialog || event.target.closest("button")) dialog.close();
});
