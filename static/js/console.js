// The SQL console: completes names, marks the line of an error and keeps the query in the URL.
import { offerNames } from "./completion.js";

const MAX_URL_LENGTH = 3000;
const textarea = document.querySelector("#console [name=sql]");
const datasets = JSON.parse(document.querySelector("#console-names").textContent);

if (textarea.editor) offerNames(textarea.editor, () => ({ datasets }));
else textarea.addEventListener("editor:ready", ({ detail }) => offerNames(detail.editor, () => ({ datasets })));

document.querySelector("#results").addEventListener("htmx:afterSwap", ({ currentTarget }) => {
  const url = new URL(location);
  url.searchParams.set("sql", textarea.value);
  if (url.href.length > MAX_URL_LENGTH) url.searchParams.delete("sql");
  history.replaceState(history.state, "", url);

  const error = currentTarget.querySelector("[data-line]");
  const marks = error ? [{ row: error.dataset.line - 1, text: error.textContent, type: "error" }] : [];
  textarea.editor?.session.setAnnotations(marks);
});

document.querySelector("#export").addEventListener("submit", ({ target }) => {
  target.elements.sql.value = textarea.value;
  target.elements.as_of.value = textarea.form.elements.as_of.value;
});
