// The SQL console: completes names, marks the line of an error and keeps the query in the URL.
import { offerNames } from "./completion.js";

const MAX_URL_LENGTH = 3000;
const textarea = document.querySelector("#console [name=sql]");
const names = JSON.parse(document.querySelector("#console-names").textContent);

const results = document.querySelector("#results");

function followResults() {
  const url = new URL(textarea.form.action);
  const asOf = textarea.form.elements.as_of.value;
  if (asOf) url.searchParams.set("as_of", asOf);
  url.searchParams.set("sql", textarea.value);
  if (url.href.length > MAX_URL_LENGTH) url.searchParams.delete("sql");
  history.replaceState(history.state, "", url);

  const error = results.querySelector("[data-line]");
  const marks = error ? [{ row: error.dataset.line - 1, text: error.textContent, type: "error" }] : [];
  textarea.editor?.session.setAnnotations(marks);
}

function start(editor) {
  offerNames(editor, () => names);
  // A failed export comes back as a whole page.
  if (results.querySelector("[role=alert]")) followResults();
}

if (textarea.editor) start(textarea.editor);
else textarea.addEventListener("editor:ready", ({ detail }) => start(detail.editor));

results.addEventListener("htmx:afterSwap", followResults);

document.querySelector("#export").addEventListener("submit", ({ target }) => {
  target.elements.sql.value = textarea.value;
  target.elements.as_of.value = textarea.form.elements.as_of.value;
});
