// Whatever HTMX puts into #dialog opens it. `data-close` closes the dialog or the side pane around it.
import { mayDiscard } from "./unsaved.js";

const dialog = document.getElementById("dialog");

dialog.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== dialog) return;
  if (!dialog.firstElementChild) dialog.close();
  else if (!dialog.open) dialog.showModal();
});

// Not the dialog's `cancel` event, which a browser lets a page refuse only once.
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && dialog.open && !event.defaultPrevented && !mayDiscard(dialog)) event.preventDefault();
});
dialog.addEventListener("close", () => {
  if (!dialog.open) dialog.querySelector(":scope > :not(#toasts)")?.remove();
});
document.addEventListener("close-dialog", () => dialog.close());

document.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-close]")) return;
  const around = target.closest("dialog, .pane");
  if (!around) history.back();
  else if (!mayDiscard(around)) return;
  else if (around.matches("dialog")) around.close();
  else around.replaceChildren();
});
