// Draws the sheet. Only the rows in view are in the document, so thousands of pasted rows stay fast.
const ROW_HEIGHT = 30;
const SPARE_ROWS = 10;
const MAX_SHOWN_LENGTH = 200;
const [NUMBERS_WIDTH, MIN_WIDTH, MAX_WIDTH, CHARACTER_WIDTH, PADDING] = [64, 120, 420, 7.6, 44];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function classes(flags) {
  return Object.keys(flags).filter((name) => flags[name]).join(" ");
}

export class View {
  constructor(sheet, frame, editor) {
    Object.assign(this, { sheet, frame, editor, table: frame.querySelector("table") });
    this.widths = sheet.columns.map(() => MIN_WIDTH);
    frame.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(frame);
  }

  get rowsInView() {
    return Math.max(1, Math.floor(this.frame.clientHeight / ROW_HEIGHT) - 1);
  }

  /** Widens the columns to fit their texts. They never shrink, so the grid does not jump. */
  fitColumns() {
    const { sheet } = this;
    this.widths = sheet.columns.map((column, index) => {
      const length = sheet.rows.reduce((most, row) => Math.max(most, sheet.typedText(row, column)?.length ?? 0), column.name.length + 2);
      return Math.max(this.widths[index], Math.min(MAX_WIDTH, Math.ceil(length * CHARACTER_WIDTH) + PADDING));
    });
    [NUMBERS_WIDTH, ...this.widths].forEach((width, index) => (this.table.rows[0].cells[index].style.width = `${width}px`));
    this.table.style.width = `${this.#left(this.widths.length)}px`;
    this.draw();
  }

  #left(column) {
    return this.widths.slice(0, column).reduce((sum, width) => sum + width, NUMBERS_WIDTH);
  }

  /** Returns the cell at a point on the screen. The column is -1 on the row numbers. */
  cellAt({ clientX, clientY }) {
    const box = this.frame.getBoundingClientRect();
    const row = Math.floor((clientY - box.top - this.frame.clientTop + this.frame.scrollTop) / ROW_HEIGHT) - 1;
    let x = clientX - box.left - NUMBERS_WIDTH;
    if (x < 0) return { row, column: -1 };
    x += this.frame.scrollLeft;
    const column = this.widths.findIndex((width) => (x -= width) < 0);
    return { row, column: column < 0 ? this.widths.length - 1 : column };
  }

  reveal({ row, column }) {
    const { frame } = this;
    const [top, left] = [row * ROW_HEIGHT, this.#left(column)];
    frame.scrollTop = Math.min(top, Math.max(frame.scrollTop, top + 2 * ROW_HEIGHT - frame.clientHeight));
    frame.scrollLeft = Math.min(left - NUMBERS_WIDTH, Math.max(frame.scrollLeft, left + this.widths[column] - frame.clientWidth));
  }

  draw() {
    const { rows, active } = this.sheet;
    const first = Math.max(0, Math.min(rows.length - this.rowsInView, Math.floor(this.frame.scrollTop / ROW_HEIGHT)) - SPARE_ROWS);
    const shown = rows.slice(first, first + this.rowsInView + 2 * SPARE_ROWS);
    const selected = { rows: new Set(this.sheet.selectedRows), columns: new Set(this.sheet.selectedColumns) };
    const spacer = (count) => {
      const row = element("tr", { ariaHidden: "true" });
      row.style.height = `${count * ROW_HEIGHT}px`;
      return row;
    };
    const drawn = shown.map((row, offset) => this.#row(row, first + offset, selected));
    this.table.tBodies[0].replaceChildren(spacer(first), ...drawn, spacer(rows.length - first - shown.length));
    this.table.ariaRowCount = rows.length + 1;
    Object.assign(this.editor.style, {
      top: `${(active.row + 1) * ROW_HEIGHT}px`,
      left: `${this.#left(active.column)}px`,
      minWidth: `${this.widths[active.column]}px`,
    });
  }

  #row(row, index, selected) {
    const { sheet } = this;
    const isBlank = index === sheet.rows.length - 1;
    const number = isBlank ? "+" : row.before ? index + 1 + (sheet.onlyEdited ? 0 : sheet.page.offset) : "New";
    const note = sheet.problem(row, "") || sheet.marks.get(row)?.conflict || "";
    const isSelected = selected.rows.has(index);
    const heading = element("th", { scope: "row", title: note, className: classes({ selected: isSelected, invalid: note }) }, number);
    const cells = sheet.columns.map((column, position) => {
      const isActive = index === sheet.active.row && position === sheet.active.column;
      return this.#cell(row, column, { active: isActive, selected: isSelected && selected.columns.has(position) });
    });
    const className = classes({ added: !row.before && !isBlank, deleted: row.deleted });
    return element("tr", { className, ariaRowIndex: index + 2 }, heading, ...cells);
  }

  #cell(row, column, flags) {
    const { sheet } = this;
    const [text, problem] = [sheet.shownText(row, column), sheet.problem(row, column.name)];
    const changed = row.before && !row.deleted && Object.hasOwn(row.after, column.name);
    const line = (text ?? "").slice(0, MAX_SHOWN_LENGTH).replaceAll("\n", " ↵ ");
    const content = text === null && row.before ? element("i", { className: "muted" }, "NULL") : line;
    const title = problem || (changed ? `Was: ${sheet.storedText(row, column) ?? "NULL"}` : "");
    return element("td", { className: classes({ ...flags, changed, invalid: problem, number: column.is_number }), title }, content);
  }
}
