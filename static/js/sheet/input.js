// The keyboard, the mouse and the clipboard. One text area lies on the active cell and has the focus.
// Its mode is "" until it is typed in. Arrow keys then leave the cell in "enter" mode, but not in "edit" mode.
import { formatBlock, parseBlock } from "./clipboard.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export class Input {
  #isTyped = false;
  #mayLeave = false;
  /** The column in which a series of Tab keys began. Enter returns to it. */
  #homeColumn = null;

  constructor(sheet, view, editor, review) {
    Object.assign(this, { sheet, view, editor });
    this.shortcuts = {
      a: () => sheet.select({ row: 0, column: 0 }, { row: sheet.rows.length - 2, column: Infinity }),
      d: () => sheet.fillDown(),
      s: review,
      y: () => sheet.travel("redo"),
      z: ({ shiftKey }) => sheet.travel(shiftKey ? "redo" : "undo"),
      "-": () => sheet.deleteRows(),
      "+": () => this.addRow(),
    };
    editor.addEventListener("keydown", (event) => {
      if (!event.isComposing && this.#press(event) !== false) event.preventDefault();
    });
    editor.addEventListener("input", () => {
      this.#isTyped = true;
      this.mode ||= "enter";
    });
    editor.addEventListener("focus", () => this.follow());
    editor.addEventListener("blur", () => this.commit());
    for (const type of ["copy", "cut", "paste"]) editor.addEventListener(type, (event) => this.#useClipboard(event));
    view.table.tBodies[0].addEventListener("mousedown", (event) => this.#pointAt(event));
  }

  get mode() {
    return this.editor.dataset.mode;
  }

  set mode(mode) {
    this.editor.dataset.mode = mode;
  }

  /** Puts the active cell's text into the text area, selected, so that typing replaces it. */
  follow() {
    if (this.mode) return;
    const { sheet, editor } = this;
    const [row, column] = [sheet.rows[sheet.active.row], sheet.columns[sheet.active.column]];
    editor.value = sheet.typedText(row, column) ?? "";
    editor.ariaLabel = `${column.name}, row ${sheet.active.row + 1}`;
    editor.ariaInvalid = Boolean(sheet.problem(row, column.name));
    if (document.activeElement === editor) editor.select();
  }

  focus() {
    this.editor.focus({ preventScroll: true });
  }

  /** Ends typing, and writes the text into the active cell or into all selected cells. */
  commit(fillsSelection = false) {
    if (!this.mode) return;
    const { sheet } = this;
    const [text, isTyped] = [this.editor.value || null, this.#isTyped];
    [this.mode, this.#isTyped] = ["", false];
    if (fillsSelection) sheet.fill([text]);
    else if (isTyped) sheet.write(sheet.active.row, [sheet.active.column], [[text]]);
    this.follow();
  }

  goTo(cell, extend = false) {
    this.commit();
    this.#homeColumn = null;
    this.sheet.select(extend ? this.sheet.active : cell, cell);
    this.view.reveal(this.sheet.corner);
  }

  addRow() {
    this.goTo({ row: Infinity, column: 0 });
  }

  #edit() {
    this.mode = "edit";
    this.view.reveal(this.sheet.active);
    this.editor.selectionStart = this.editor.value.length;
  }

  /** Handles a key. Returns false to leave it to the browser. */
  #press(event) {
    const { sheet } = this;
    const { key, shiftKey, altKey } = event;
    const control = (event.ctrlKey || event.metaKey) && !altKey;
    const mayLeave = this.#mayLeave;
    if (key !== "Shift") this.#mayLeave = key === "Escape" && !this.mode;
    if (key === "Tab") return !mayLeave && this.#advance(0, shiftKey ? -1 : 1);
    if (key === "Enter" && altKey) return this.#insertLineBreak();
    if (key === "Enter") return control ? this.commit(true) : this.#advance(shiftKey ? -1 : 1, 0);
    if (key === "F2") return this.#edit();
    if (key === "Escape") {
      this.#isTyped = false;
      return this.commit();
    }
    if (control && key === "s") this.commit();
    if (this.mode) return this.mode === "enter" && key in ARROWS && !shiftKey && !control && this.#move(event);
    if (key === "Delete") return sheet.fill([null]);
    if (key === " " && shiftKey) return sheet.select({ ...sheet.active, column: 0 }, { ...sheet.corner, column: Infinity });
    if (control && key.toLowerCase() in this.shortcuts) {
      this.shortcuts[key.toLowerCase()](event);
      return this.view.reveal(sheet.active);
    }
    if (key.length === 1 && !control) this.view.reveal(sheet.active);
    return !altKey && this.#move(event, control);
  }

  #move({ key, shiftKey }, control = false) {
    const { sheet, view } = this;
    const { row, column } = shiftKey ? sheet.corner : sheet.active;
    const lastRow = sheet.rows.length - 2;
    const target = {
      Home: { row: control ? 0 : row, column: 0 },
      End: { row: control ? lastRow : row, column: Infinity },
      PageUp: { row: row - view.rowsInView, column },
      PageDown: { row: row + view.rowsInView, column },
    }[key];
    if (target) return this.goTo(target, shiftKey);
    if (!(key in ARROWS)) return false;
    const [down, right] = ARROWS[key];
    const moved = (from, step, last) => (control && step ? (step > 0 ? Math.max(from, last) : 0) : from + step);
    return this.goTo({ row: moved(row, down, lastRow), column: moved(column, right, Infinity) }, shiftKey);
  }

  #advance(down, right) {
    const { row, column } = this.sheet.active;
    const [home, width] = [this.#homeColumn ?? column, this.sheet.columns.length];
    if (down) return this.goTo({ row: row + down, column: home });
    const position = Math.max(0, row * width + column + right);
    this.goTo({ row: Math.floor(position / width), column: position % width });
    this.#homeColumn = home;
  }

  #insertLineBreak() {
    if (!this.mode) return;
    this.editor.setRangeText("\n", this.editor.selectionStart, this.editor.selectionEnd, "end");
    this.#isTyped = true;
  }

  #useClipboard(event) {
    if (this.mode) return;
    event.preventDefault();
    const { sheet } = this;
    if (event.type === "paste") {
      const text = event.clipboardData.getData("text/plain");
      if (text) sheet.paste(parseBlock(text));
      return this.view.reveal(sheet.active);
    }
    event.clipboardData.setData("text/plain", formatBlock(sheet.selectedBlock()));
    if (event.type === "cut") sheet.fill([null]);
  }

  #pointAt(event) {
    if (event.button) return;
    event.preventDefault();
    const { sheet, view } = this;
    const cell = view.cellAt(event);
    const wholeRows = cell.column < 0;
    this.goTo(cell, event.shiftKey);
    if (wholeRows) sheet.select({ ...sheet.active, column: 0 }, { ...cell, column: Infinity });
    this.focus();
    // The cells are redrawn between the two clicks, so the browser sends no dblclick.
    if (event.detail === 2 && !wholeRows) return this.#edit();
    const dragging = new AbortController();
    const drag = (move) => {
      const to = view.cellAt(move);
      sheet.select(sheet.active, wholeRows ? { ...to, column: Infinity } : to);
      view.reveal(wholeRows ? { ...sheet.corner, column: 0 } : sheet.corner);
    };
    addEventListener("mousemove", drag, { signal: dragging.signal });
    addEventListener("mouseup", () => dragging.abort(), { signal: dragging.signal });
  }
}
