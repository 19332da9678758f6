// The form for an activity or a template. The server renders it again after each save and each button press.
export const definitionForm = () => document.getElementById("definition-form");
export const field = (name) => document.getElementById(`field-${name}`);

/** Returns whether the element is a field of the definition, rather than a row's checkbox or a preview value. */
export function isDefinition(element) {
  return element.form === definitionForm() && element.name && !element.matches("[data-selects], #preview *");
}

/** Asks the server to render the form again. If a request is in progress, continuity.js repeats this afterwards. */
export function redraw(action = "redraw") {
  const sender = document.getElementById("redraw");
  if (sender && !definitionForm().matches(".htmx-request")) htmx.trigger(sender, "redraw", { action });
}

export function focus(element) {
  if (!element?.matches("[data-editor]") || element.editor) (element?.editor ?? element)?.focus();
  else element.addEventListener("editor:ready", ({ detail }) => detail.editor.focus(), { once: true });
}

/** Calls `use` for each editor, including those that were ready before this module loaded. */
export function forEachEditor(use) {
  for (const textarea of document.querySelectorAll("textarea[data-editor]")) if (textarea.editor) use(textarea);
  document.addEventListener("editor:ready", ({ target }) => use(target));
}
