// The form that holds the activity or the template. The server draws it anew after each save and each button.
export const sheet = () => document.getElementById("sheet");
export const field = (name) => document.getElementById(`field-${name}`);

/** A field of the definition, unlike a box that selects a row or a value that is tried in a preview. */
export function isDefinition(element) {
  return element.form === sheet() && element.name && !element.matches("[data-selects], #preview *");
}

/** While the form is on its way already, continuity.js asks again once it is back. */
export function redraw(action = "redraw") {
  const sender = document.getElementById("redraw");
  if (sender && !sheet().matches(".htmx-request")) htmx.trigger(sender, "redraw", { action });
}

export function focus(element) {
  if (!element?.matches("[data-editor]") || element.editor) (element?.editor ?? element)?.focus();
  else element.addEventListener("editor:ready", ({ detail }) => detail.editor.focus(), { once: true });
}

/** Also for the editors that were ready before this module was. */
export function forEachEditor(use) {
  for (const textarea of document.querySelectorAll("textarea[data-editor]")) if (textarea.editor) use(textarea);
  document.addEventListener("editor:ready", ({ target }) => use(target));
}
