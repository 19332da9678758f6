// #dialog opens when HTMX puts content into it. `data-close` closes the enclosing dialog or side pane.
import { mayDiscard } from "./unsaved.js";

const dialog = document.getElementById("dialog");

dialog.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== dialog) return;
  if (!dialog.firstElementChild) dialog.close();
  else if (!dialog.open) dialog.showModal();
});

// This uses `keydown` because a browser lets a page prevent the dialog's `cancel` event only once.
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
