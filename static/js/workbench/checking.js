// While the user types, the server finds the parameters and the warnings. Errors are marked at their lines.
import { keepChoices, parameterFields } from "./choices.js";
import { field, focus, forEachEditor, isDefinition, definitionForm } from "./form.js";
import { reveal, showPane } from "./view.js";

const PAUSE_MS = 350;
let timer = null;

function check() {
  timer = null;
  const sender = document.getElementById("check");
  if (sender) htmx.trigger(sender, "check");
}

document.addEventListener("input", ({ target }) => {
  if (!isDefinition(target)) return;
  clearTimeout(timer);
  timer = setTimeout(check, target.matches("select") ? 0 : PAUSE_MS);
});

// A permission may have been granted in another tab.
addEventListener("focus", () => document.querySelector("#inputs .locked") && check());

document.addEventListener("htmx:afterRequest", ({ detail: { elt, successful, xhr } }) => {
  // If the timer is running, the text has changed since this request, so the response is outdated.
  if (elt.id !== "check" || !successful || !elt.isConnected || timer) return;
  const answer = new DOMParser().parseFromString(xhr.responseText, "text/html");
  const fields = parameterFields();
  mergeInputs(document.getElementById("inputs"), answer.getElementById("inputs"));
  keepChoices(fields);
  const [warnings, fresh] = [document, answer].map((page) => page.getElementById("warnings"));
  if (!warnings.isEqualNode(fresh)) warnings.replaceChildren(...fresh.childNodes);
  markAll();
});

function mergeInputs(list, fresh) {
  const rows = new Map([...list.children].map((row) => [row.dataset.name, row]));
  const focused = list.contains(document.activeElement) && document.activeElement.id;
  const wanted = [...fresh.children].map((row) => merged(rows.get(row.dataset.name), row));
  for (const node of [...list.childNodes]) if (!wanted.includes(node)) node.remove();
  wanted.forEach((row, at) => list.children[at] === row || list.insertBefore(row, list.children[at] ?? null));
  list.dataset.variables = fresh.dataset.variables;
  if (focused) document.getElementById(focused)?.focus();
  if (wanted.some((row) => !rows.has(row.dataset.name))) showPane(true);
}

// Keeps a row's existing fields unless its layout has changed, so that no keystroke or click is lost.
function merged(old, row) {
  if (old?.dataset.shape !== row.dataset.shape) return row;
  old.querySelector(".remarks").replaceWith(row.querySelector(".remarks"));
  return old;
}

function mark(textarea) {
  const { session } = textarea.editor;
  const notes = textarea.name && textarea.form === definitionForm() ? definitionForm().querySelectorAll(`[data-field="${CSS.escape(textarea.name)}"]:not([data-line=""])`) : [];
  const marks = [...notes].map((note) => ({
    row: note.dataset.line - 1,
    text: note.textContent.trim(),
    type: note.matches(".error") ? "error" : note.matches(".hint") ? "info" : "warning",
  }));
  session.setAnnotations(marks);
  textarea.markers?.forEach(({ id }) => session.removeMarker(id));
  textarea.markers = marks.map(({ row, type }) => session.highlightLines(row, row, `marked ${type}`));
}

function markAll() {
  for (const textarea of definitionForm().querySelectorAll("textarea")) if (textarea.editor) mark(textarea);
}

forEachEditor(mark);
document.addEventListener("htmx:afterSwap", ({ target }) => target.id === "preview" && markAll());

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-close-preview]")) {
    const place = document.getElementById("preview-again").dataset.place;
    document.getElementById("preview").replaceChildren();
    definitionForm().querySelector(`[data-place="${CSS.escape(place)}"]`)?.focus();
    markAll();
  }
  const warning = target.closest("#warnings button");
  if (warning) goTo(warning.dataset);
});

function goTo({ field: name, line, column }) {
  const place = field(name) ?? definitionForm().querySelector(`[data-row="${CSS.escape(name)}"] :is(textarea, select)`);
  if (!place) return;
  reveal(place);
  focus(place);
  if (line) place.editor?.gotoLine(Number(line), column - 1);
}
