// The rows that the grid shows, its selection, and the commands that change cells.
import { toast } from "../toasts.js";
import { reverted } from "./draft.js";

const clamp = (value, last) => Math.max(0, Math.min(value, last));
const span = (from, to) => Array.from({ length: Math.abs(to - from) + 1 }, (_, n) => Math.min(from, to) + n);
const folded = (name) => (name ?? "").trim().toLowerCase().replaceAll(" ", "_");

export class Sheet extends EventTarget {
  /** The server's findings, by entry: `problems` and parsed `values` by column, and a `conflict`. */
  marks = new WeakMap();
  onlyEdited = false;
  decimal = "";
  active = { row: 0, column: 0 };
  corner = this.active;

  constructor(draft, { columns, limits }) {
    super();
    Object.assign(this, { draft, columns, limits });
  }

  setPage(page) {
    const named = (row) => Object.fromEntries(this.columns.map(({ name }, index) => [name, row[index]]));
    this.page = page;
    this.stored = page.rows.map((row) => this.draft.rowOf(named(row)));
    this.refresh();
  }

  /** Lists the page's rows, then the new ones, and then a blank row to type in. */
  refresh() {
    const { entries } = this.draft;
    const edited = [...entries.values()];
    const existing = this.onlyEdited ? edited.filter((row) => row.before) : this.stored.map((row) => entries.get(row.id) ?? row);
    this.existingCount = existing.length;
    this.rows = [...existing, ...edited.filter((row) => !row.before), this.draft.newRow({})];
    this.select(this.active, this.corner);
  }

  select(active, corner = active) {
    [this.active, this.corner] = [active, corner].map(({ row, column }) => ({
      row: clamp(row, this.rows.length - 1),
      column: clamp(column, this.columns.length - 1),
    }));
    this.dispatchEvent(new Event("show"));
  }

  get selectedRows() {
    return span(this.active.row, this.corner.row);
  }

  get selectedColumns() {
    return span(this.active.column, this.corner.column);
  }

  /** Returns a stored value with the chosen decimal mark, so that it means the same when it is typed again. */
  written(value, column) {
    return column.is_number && this.decimal === "," ? (value?.replace(".", ",") ?? null) : value;
  }

  storedText(row, column) {
    return row.before && Object.hasOwn(row.before, column.name) ? this.written(row.before[column.name], column) : null;
  }

  typedText(row, column) {
    return Object.hasOwn(row.after, column.name) ? row.after[column.name] : this.storedText(row, column);
  }

  /** Returns the cell's text as it will be stored, once the server has parsed it. */
  shownText(row, column) {
    const values = this.marks.get(row)?.values ?? {};
    return Object.hasOwn(values, column.name) ? this.written(values[column.name], column) : this.typedText(row, column);
  }

  problem(row, name) {
    const problems = this.marks.get(row)?.problems ?? {};
    return Object.hasOwn(problems, name) ? problems[name] : "";
  }

  selectedBlock() {
    const columns = this.selectedColumns.map((index) => this.columns[index]);
    return this.selectedRows.map((index) => columns.map((column) => this.shownText(this.rows[index], column)));
  }

  apply(entries) {
    if (this.draft.apply(entries, this.limits)) return this.changed();
    const [rows, cells] = [this.limits.rows, this.limits.cells].map((limit) => limit.toLocaleString("en"));
    toast(`One save may have up to ${rows} rows and ${cells} cells. Save what you have first, or load a file.`, "error");
    return false;
  }

  changed() {
    this.refresh();
    this.dispatchEvent(new Event("change"));
    return true;
  }

  /** Writes a block of texts into these columns. Rows below the last one are added, unless they are empty. */
  write(top, columns, block) {
    const entries = block.map((texts, offset) => {
      const isBlank = top + offset >= this.rows.length - 1;
      if (isBlank && texts.every((text) => text === null)) return null;
      const row = isBlank ? this.draft.newRow(this.page.defaults) : this.rows[top + offset];
      const after = new Map(Object.entries(row.after));
      columns.forEach((index, position) => {
        const [column, text] = [this.columns[index], texts[position] ?? null];
        if (row.before && text === this.storedText(row, column)) after.delete(column.name);
        else after.set(column.name, text);
      });
      if (!row.before && [...after.values()].every((text) => text === null)) after.clear();
      // Writing into a deleted row brings it back, so that no part of a block is dropped.
      return { ...row, after: Object.fromEntries(after), deleted: false };
    });
    return this.apply(entries.filter(Boolean));
  }

  /** Repeats one row of texts over the selection. A selection of several rows leaves out the blank one. */
  fill(texts) {
    const rows = this.selectedRows.filter((index, position) => !position || index < this.rows.length - 1);
    const columns = this.selectedColumns;
    this.write(rows[0], columns, rows.map(() => columns.map((_, position) => texts[position % texts.length])));
  }

  fillDown() {
    const rows = this.selectedRows;
    const source = this.rows[rows.length > 1 ? rows[0] : rows[0] - 1];
    if (source) this.fill(this.selectedColumns.map((index) => this.typedText(source, this.columns[index])));
  }

  paste(block) {
    const width = block.reduce((widest, row) => Math.max(widest, row.length), 0);
    let [top, left] = [this.selectedRows[0], this.selectedColumns[0]];
    let columns = this.#headerColumns(block, width);
    if (columns) [top, block] = [this.rows.length - 1, block.slice(1)];
    else if (block.length === 1 && this.selectedColumns.length % width === 0) return this.fill(block[0]);
    else columns = span(left, left + width - 1);
    if (columns.at(-1) >= this.columns.length) {
      return toast(`The block has ${width} columns, but only ${this.columns.length - left} fit here. Nothing was pasted.`, "error");
    }
    if (top < this.existingCount && top + block.length > this.existingCount && this.page.has_more && !this.onlyEdited) {
      return toast("The block goes past the end of this page, so nothing was pasted. Copy it with its header row, and its rows are matched by key.", "error");
    }
    if (!this.write(top, columns, block)) return;
    const bottom = Math.min(top + block.length - 1, this.rows.length - 2);
    this.select({ row: top, column: Math.min(...columns) }, { row: bottom, column: Math.max(...columns) });
  }

  /** Returns the columns that the block's first row names, if it is a header that includes a key column. */
  #headerColumns([header, ...rest], width) {
    const columns = header.map((text) => this.columns.findIndex(({ name }) => folded(name) === folded(text)));
    const isHeader = rest.length && !columns.includes(-1) && new Set(columns).size === width;
    return isHeader && columns.some((index) => this.columns[index].is_key) ? columns : null;
  }

  deleteRows() {
    this.apply(this.selectedRows.map((index) => ({ ...this.rows[index], deleted: true })));
  }

  revertRows() {
    this.apply(this.selectedRows.map((index) => reverted(this.rows[index])));
  }

  /** Undoes or redoes a step, and selects a row that it changed. */
  travel(direction) {
    const id = this.draft[direction]();
    this.changed();
    const row = this.rows.findIndex((each) => each.id === id);
    if (row >= 0 && !this.selectedRows.includes(row)) this.select({ ...this.active, row });
  }
}
