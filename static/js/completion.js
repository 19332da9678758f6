// Completion in the code editor: datasets, the columns of datasets that the code mentions, and variables.
const quoted = (name, mark) => (/^[a-z_][a-z0-9_]*$/.test(name) ? name : mark + name.replaceAll(mark, mark + mark) + mark);

function sqlNames(code, datasets, descriptions, target, mark) {
  const words = new Set([target, ...(code.toLowerCase().match(/\w+/g) ?? [])]);
  return Object.entries(datasets).flatMap(([dataset, columns]) => [
    { caption: dataset, value: dataset, meta: "dataset", score: 100, docText: descriptions.get(dataset) },
    ...(words.has(dataset.split(".").at(-1)) ? columns : []).map((column) => ({
      caption: column,
      value: quoted(column, mark),
      meta: dataset,
      score: 200,
      docText: descriptions.get(`${dataset} ${column}`),
    })),
  ]);
}

async function engineNames(code, { ask, mark }) {
  const { keywords = [], functions = [], tables = [] } = await ask();
  const written = new Set(code.toLowerCase().replaceAll(mark, "").match(/\w+\.\w+/g));
  const mentioned = tables.filter((table) => written.has(table.toLowerCase()));
  const columns = await Promise.all(mentioned.map(async (table) => (await ask(table)).columns ?? []));
  const named = (names, meta, score, write = (name) => name) => names.map((name) => ({ caption: name, value: write(name), meta, score }));
  return [
    ...named(keywords.map((word) => word.toLowerCase()), "keyword", 0),
    ...named(functions.filter((name) => /^\w+$/.test(name)), "function", 1),
    ...named(tables, "cluster", 90),
    ...mentioned.flatMap((table, at) => named(columns[at], table, 200, (name) => quoted(name, mark))),
  ];
}

function variableNames(variables, opening, closing) {
  return Object.entries(variables).map(([name, meta]) => ({ caption: opening + name + (opening && "}"), value: opening + name + closing, meta, score: 50 }));
}

/** Adds completion to an editor. `known()` returns or resolves to `datasets` (code to columns), and optionally `descriptions` (by code, or by code, a space and column), `variables` (name to kind) and `target`.
 * `engine()` returns nothing for PostgreSQL. For another engine it returns the `mark` that quotes a name, and `ask(table)`. */
export function offerNames(editor, known, engine = () => null) {
  async function getCompletions(_, session, { row, column }, prefix, done) {
    const { datasets, descriptions = {}, variables = {}, target } = await known();
    const line = session.getLine(row);
    if (line.slice(0, column - prefix.length).endsWith("${")) {
      done(null, variableNames(variables, "", line[column] === "}" ? "" : "}"));
    } else {
      done(null, [...sqlNames(editor.getValue(), datasets, new Map(Object.entries(descriptions)), target, engine()?.mark ?? '"'), ...variableNames(variables, "${", "}")]);
    }
  }
  ace.config.loadModule("ace/ext/language_tools", ({ keyWordCompleter }) => {
    const names = { getCompletions, identifierRegexps: [/[\w$]/] };
    // A completer of its own, so that a slow cluster does not delay the other names.
    const words = {
      async getCompletions(...request) {
        // The list keeps its selection when more names arrive, so a keyword must not come before the workspace's names.
        await known();
        if (engine()) request.at(-1)(null, await engineNames(editor.getValue(), engine()));
        else keyWordCompleter.getCompletions(...request);
      },
    };
    editor.setOptions({ enableBasicAutocompletion: [names, words] });
    // Outside an open dialog, the list would be hidden behind it.
    ace.require("ace/autocomplete").Autocomplete.for(editor).parentNode = editor.container.closest("dialog") ?? undefined;
  });
}
