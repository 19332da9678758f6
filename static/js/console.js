// The SQL console: completion, the place of an error, and the query kept in the URL.
const MAX_URL_LENGTH = 3000;
const textarea = document.querySelector("#console [name=sql]");
const datasets = JSON.parse(document.querySelector("#console-names").textContent);

function offerNames(editor) {
  const entry = (meta) => (name) => ({
    caption: name,
    value: /^[a-z_][a-z0-9_]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`,
    meta,
    score: 100,
  });
  const getCompletions = (editor, session, position, prefix, done) => {
    const words = new Set(editor.getValue().toLowerCase().match(/\w+/g));
    const named = Object.entries(datasets).filter(([code]) => words.has(code));
    done(null, [...Object.keys(datasets).map(entry("dataset")), ...named.flatMap(([code, columns]) => columns.map(entry(code)))]);
  };
  ace.config.loadModule("ace/ext/language_tools", ({ keyWordCompleter }) => {
    editor.setOptions({ enableBasicAutocompletion: [{ getCompletions }, keyWordCompleter] });
  });
}

if (textarea.editor) offerNames(textarea.editor);
else textarea.addEventListener("editor:ready", ({ detail }) => offerNames(detail.editor));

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
});
