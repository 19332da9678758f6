// The buttons and keyboard shortcuts of the definition form.
import { field, isDefinition, redraw, definitionForm } from "./form.js";

document.addEventListener("change", ({ target }) => {
  if (target.form !== definitionForm()) return;
  const { selectAll, mirrors } = target.dataset;
  if (selectAll) {
    for (const box of document.querySelectorAll(`${selectAll} [data-selects]`)) box.checked = target.checked;
  } else if (mirrors) {
    field(mirrors).value = target.value;
    for (const type of ["input", "change"]) field(mirrors).dispatchEvent(new Event(type, { bubbles: true }));
  } else if (target.matches("[data-redraws]:is(select, [type=checkbox])")) {
    redraw(`changed ${target.name}`);
  }
});

document.addEventListener("input", (event) => {
  const { target } = event;
  if (target.form !== definitionForm() || !target.name) return;
  // Selecting a row or typing a preview value is not an unsaved change.
  if (!isDefinition(target)) event.stopPropagation();
  else if (target.matches("[data-redraws]") && [...(target.list?.options ?? [])].some(({ value }) => value === target.value)) redraw();
}, true);

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.elt.id === "redraw") detail.parameters.do = detail.triggeringEvent.detail.action;
  if (detail.elt.dataset.place) detail.parameters.place = detail.elt.dataset.place;
});

function question(button) {
  if (button.matches("[data-launch]")) {
    return definitionForm()?.matches("[data-dirty]") && "A run uses what is saved. Continue without your unsaved changes?";
  }
  const hasCode = [...button.closest(".step").querySelectorAll("textarea:not([readonly])")].some(({ value }) => value.trim());
  return hasCode && button.dataset.confirm;
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-confirm], [data-launch]");
  const text = button && question(button);
  if (text && !confirm(text)) {
    event.preventDefault();
    event.stopPropagation();
  }
  if (event.target.closest("[data-discard]")) delete definitionForm().dataset.dirty;
}, true);

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  let button;
  if (key === "s" && (event.ctrlKey || event.metaKey) && !target.closest("dialog")) button = document.getElementById("save");
  else if (key === "Enter" && target.matches("[data-adds]")) button = target.nextElementSibling;
  else if (key === "Enter" && target.matches("#preview input")) button = document.getElementById("preview-again");
  if (!button) return;
  event.preventDefault();
  button.click();
});

// Loops and the DTP's parameters are saved in dialogs. Renaming a loop also changes the activities in it.
document.addEventListener("dtp-changed", () => {
  if (!definitionForm()) return;
  if (definitionForm().matches("[data-dirty]")) redraw();
  else htmx.ajax("get", definitionForm().dataset.url, "#editor");
});
