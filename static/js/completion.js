// Completion in the code editor: datasets, the columns of datasets that the code mentions, and variables.
const quoted = (name) => (/^[a-z_][a-z0-9_]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`);

function sqlNames(code, datasets, descriptions, target) {
  const words = new Set([target, ...(code.toLowerCase().match(/\w+/g) ?? [])]);
  return Object.entries(datasets).flatMap(([dataset, columns]) => [
    { caption: dataset, value: dataset, meta: "dataset", score: 100, docText: descriptions.get(dataset) },
    ...(words.has(dataset.split(".").at(-1)) ? columns : []).map((column) => ({
      caption: column,
      value: quoted(column),
      meta: dataset,
      score: 200,
      docText: descriptions.get(`${dataset} ${column}`),
    })),
  ]);
}

function variableNames(variables, opening, closing) {
  return Object.entries(variables).map(([name, meta]) => ({ caption: opening + name + (opening && "}"), value: opening + name + closing, meta, score: 50 }));
}

/** Adds completion to an editor. `known()` returns or resolves to `datasets` (code to columns), and optionally `descriptions` (by code, or by code, a space and column), `variables` (name to kind) and `target`. */
export function offerNames(editor, known) {
  async function getCompletions(_, session, { row, column }, prefix, done) {
    const { datasets, descriptions = {}, variables = {}, target } = await known();
    const line = session.getLine(row);
    if (line.slice(0, column - prefix.length).endsWith("${")) {
      done(null, variableNames(variables, "", line[column] === "}" ? "" : "}"));
    } else {
      done(null, [...sqlNames(editor.getValue(), datasets, new Map(Object.entries(descriptions)), target), ...variableNames(variables, "${", "}")]);
    }
  }
  ace.config.loadModule("ace/ext/language_tools", ({ keyWordCompleter }) => {
    const names = { getCompletions, identifierRegexps: [/[\w$]/] };
    editor.setOptions({ enableBasicAutocompletion: [names, keyWordCompleter] });
    // Outside an open dialog, the list would be hidden behind it.
    ace.require("ace/autocomplete").Autocomplete.for(editor).parentNode = editor.container.closest("dialog") ?? undefined;
  });
}
