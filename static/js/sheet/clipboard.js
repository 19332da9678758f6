// Spreadsheets exchange cells as text with tabs. A cell that contains a tab, a line break or a quote may be quoted.
const CELL = /(?:"((?:[^"]|"")*)"|([^\t\r\n]*))(\t|\r\n|\r|\n|$)/y;
const NEEDS_QUOTES = /[\t\r\n"]/;

/** Returns the rows of a block. An empty cell is null. */
export function parseBlock(text) {
  const rows = [[]];
  CELL.lastIndex = 0;
  for (;;) {
    const [, quoted = "", plain, end] = CELL.exec(text);
    // Excel quotes only the cells that need it, so the quotes of a cell such as "A" belong to its text.
    const cell = plain ?? (NEEDS_QUOTES.test(quoted) ? quoted.replaceAll('""', '"').replaceAll("\r\n", "\n") : `"${quoted}"`);
    rows.at(-1).push(cell || null);
    if (end === "\t") continue;
    if (CELL.lastIndex >= text.length) return rows;
    rows.push([]);
  }
}

export function formatBlock(rows) {
  const quote = (cell) => (NEEDS_QUOTES.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return rows.map((row) => `${row.map((cell) => quote(cell ?? "")).join("\t")}\n`).join("");
}
