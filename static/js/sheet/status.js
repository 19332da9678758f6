// The text below the grid, which says what is known about the selection.
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Adds decimal numbers exactly. Returns null if one of them is not a plain number. */
function sum(texts, mark) {
  const numbers = texts.map((text) => text.replace(mark, ".").match(/^(-?\d+)(?:\.(\d+))?$/));
  if (!numbers.length || numbers.includes(null)) return null;
  const scale = numbers.reduce((most, [, , fraction = ""]) => Math.max(most, fraction.length), 0);
  const total = numbers.reduce((all, [, whole, fraction = ""]) => all + BigInt(whole + fraction.padEnd(scale, "0")), 0n);
  const digits = String(total < 0n ? -total : total).padStart(scale + 1, "0");
  return (total < 0n ? "-" : "") + (scale ? digits.slice(0, -scale) + mark + digits.slice(-scale) : digits);
}

export function describeSelection(sheet) {
  const [row, column] = [sheet.rows[sheet.active.row], sheet.columns[sheet.active.column]];
  const [rows, columns] = [sheet.selectedRows, sheet.selectedColumns];
  if (rows.length * columns.length > 1) {
    const kept = sheet.selectedBlock().filter((_, n) => !sheet.rows[rows[n]].deleted);
    const numbers = kept.flatMap((texts) => texts.filter((text, n) => text !== null && sheet.columns[columns[n]].is_number));
    const total = sum(numbers, sheet.decimal || ".");
    return { text: `${counted(rows.length, "row")} × ${counted(columns.length, "column")}${total === null ? "" : `. Sum: ${total}`}` };
  }
  const problem = sheet.problem(row, column.name) || sheet.problem(row, "");
  const conflict = sheet.marks.get(row)?.conflict;
  if (problem || conflict) return { text: problem || `${conflict} The review shows both versions.`, isError: true };
  if (row.deleted) return { text: "This row will be deleted. “Revert rows” keeps it." };
  if (sheet.active.row === sheet.rows.length - 1) return { text: `${column.name}: ${column.help}. Type or paste here to add rows.` };
  const isChanged = row.before && Object.hasOwn(row.after, column.name);
  return { text: `${column.name}: ${column.help}${isChanged ? `. Was: ${sheet.storedText(row, column) ?? "NULL"}` : ""}` };
}
