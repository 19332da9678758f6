// When the form is rendered again, this restores scroll positions, focus, undo history and text typed during the request.
import { field, focus, isDefinition, redraw, definitionForm } from "./form.js";

const typedMeanwhile = new Map();
let before = null;
let latest = null;

document.addEventListener("htmx:beforeSend", ({ detail }) => {
  if (detail.target.id !== "editor") return;
  typedMeanwhile.clear();
  latest = detail.xhr;
});
document.addEventListener("input", ({ target }) => isDefinition(target) && typedMeanwhile.set(target.name, target));

document.addEventListener("htmx:beforeSwap", ({ detail, target }) => {
  if (target.id !== "editor") return;
  detail.shouldSwap &&= detail.xhr === latest;
  if (!detail.shouldSwap) return;
  const editors = [...definitionForm().querySelectorAll("textarea")].filter((textarea) => textarea.editor);
  const isSameForm = detail.requestConfig.verb === "post";
  before = isSameForm && {
    rows: rowNames(),
    scrolled: [...definitionForm().querySelectorAll("[data-scroll]")].map((box) => [box.id, box.scrollTop]),
    editors: editors.map(({ name, value, editor }) => ({
      name,
      value,
      undo: editor.session.getUndoManager(),
      selection: editor.selection.toJSON(),
      hasFocus: editor.isFocused(),
    })),
    preview: detail.xhr.status === 200 && document.querySelector("#preview > *"),
  };
  for (const { editor } of editors) editor.session.setUndoManager(null);
});

document.addEventListener("htmx:afterSwap", ({ detail, target }) => {
  if (target.id !== "editor" || !before) return;
  // Saving renumbers the rows, so a field name may now refer to another row.
  const names = rowNames();
  const renamed = new Map(names.length === before.rows.length && !detail.requestConfig.parameters.do ? before.rows.map((old, at) => [old, names[at]]) : []);
  before.nameNow = (name) => name.replace(/^(operations|loadings)\.\d+/, (row) => renamed.get(row) ?? row);
  typeAgain();
  keepPreview();
  if (detail.xhr.status !== 200) before.scrolled = [];
  scrollBack();
  focusNew();
});

function rowNames() {
  return [...definitionForm().querySelectorAll(".step")].map((card) => card.dataset.row);
}

function typeAgain() {
  for (const [name, old] of [...typedMeanwhile]) {
    const now = field(before.nameNow(name));
    if (!now) continue;
    Object.assign(now, { value: old.value, checked: old.checked });
    now.dispatchEvent(new Event("input", { bubbles: true }));
    if (now.matches("[data-redraws]")) setTimeout(redraw, 0, `changed ${now.name}`);
  }
}

// Restores the preview as a copy, because HTMX has removed its listeners from the original's buttons.
function keepPreview() {
  if (!before.preview) return;
  const [place, copy] = [document.getElementById("preview"), before.preview.cloneNode(true)];
  const again = copy.querySelector("[data-place]");
  again.dataset.place = before.nameNow(again.dataset.place);
  copy.querySelector("[data-field]")?.removeAttribute("data-field");
  place.append(copy);
  htmx.process(place);
}

function scrollBack() {
  for (const [id, top] of before.scrolled) document.getElementById(id).scrollTop = top;
}

function focusNew() {
  const name = definitionForm().dataset.focus;
  const row = name && (field(name) ?? definitionForm().querySelector(`[data-row="${CSS.escape(name)}"]`));
  if (!row) return;
  before.scrolled = [];
  row.scrollIntoView({ block: "nearest" });
  focus(row.querySelector("textarea, select, input:not([type=hidden], [type=checkbox])") ?? row);
}

document.addEventListener("editor:ready", ({ target, detail: { editor } }) => {
  if (!before || target.form !== definitionForm()) return;
  const old = before.editors.find(({ name, value }) => before.nameNow(name) === target.name && value === target.value);
  if (old) {
    editor.session.setUndoManager(old.undo);
    editor.selection.fromJSON(old.selection);
    if (old.hasFocus) editor.focus();
  }
  editor.resize(true);
  scrollBack();
});
