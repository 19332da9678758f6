// A parameter's fields disappear when its type changes or its name leaves the code. Their values return with them.
import { definitionForm, isDefinition } from "./form.js";

const kept = new Map();
let beforeSwap = null;

export function parameterFields() {
  const fields = [...definitionForm().querySelectorAll("#inputs [name]")].filter(isDefinition);
  return new Map(fields.map((field) => [field.name, field]));
}

/** Keeps the values of the fields that have gone since `before`, and restores those of the fields that are back. */
export function keepChoices(before) {
  const after = parameterFields();
  for (const [name, { value, checked }] of before) if (!after.has(name)) kept.set(name, { value, checked });
  for (const [name, field] of after) {
    const choice = !before.has(name) && kept.get(name);
    if (!choice || (choice.value === field.value && choice.checked === field.checked)) continue;
    if (field.options && ![...field.options].some(({ value }) => value === choice.value)) continue;
    Object.assign(field, choice).dispatchEvent(new Event("input", { bubbles: true }));
  }
}

document.addEventListener("htmx:beforeSwap", ({ detail: { requestConfig, xhr }, target }) => {
  if (target.id !== "editor") return;
  const isUnsaved = requestConfig.verb === "post" && (requestConfig.parameters.do || xhr.status !== 200);
  // Another template brings values of its own.
  const keeps = isUnsaved && !/^version |\.(template|version)$/.test(requestConfig.parameters.do ?? "");
  beforeSwap = keeps ? parameterFields() : null;
  if (!keeps) kept.clear();
});

document.addEventListener("htmx:afterSwap", ({ target }) => target.id === "editor" && beforeSwap && keepChoices(beforeSwap));
