// The unsaved changes, by row. They are kept in the tab's storage, so a reload or a new sign-in loses nothing.
// An entry is {id, before, after, deleted}, where `before` is null for a new row. Entries are never modified.
const MAX_UNDO = 100;

export class Draft {
  entries = new Map();
  #past = [];
  #future = [];

  constructor(storageKey, columns) {
    this.storageKey = storageKey;
    this.key = columns.filter((column) => column.is_key).map((column) => column.name);
    const { entries = [], comment = "" } = JSON.parse(sessionStorage.getItem(storageKey) ?? "{}");
    const isCurrent = ([name]) => columns.some((column) => column.name === name);
    for (const entry of entries) {
      // The columns or the key may have changed since the draft was stored.
      const before = entry.before && Object.fromEntries(Object.entries(entry.before).filter(isCurrent));
      const { id } = before && this.key.every((name) => Object.hasOwn(before, name)) ? this.rowOf(before) : entry;
      this.entries.set(id, { ...entry, id, before });
    }
    this.comment = comment;
  }

  /** Returns the entry of a stored row that has no changes. */
  rowOf(before) {
    return { id: JSON.stringify(this.key.map((name) => before[name])), before, after: {}, deleted: false };
  }

  newRow(after) {
    return { id: `new ${Math.random()}`, before: null, after, deleted: false };
  }

  /** Applies entries as one step of undo, unless that exceeds the limits. An entry that changes nothing is removed. */
  apply(changed, limits) {
    const entries = new Map(this.entries);
    for (const entry of changed) {
      const isEdited = entry.deleted ? entry.before : Object.keys(entry.after).length;
      if (isEdited) entries.set(entry.id, entry);
      else entries.delete(entry.id);
    }
    const cells = [...entries.values()].reduce((count, entry) => count + Object.keys(entry.after).length, 0);
    if (entries.size > limits.rows || cells > limits.cells) return false;
    this.#past = [...this.#past.slice(1 - MAX_UNDO), this.entries];
    this.#future = [];
    this.entries = entries;
    return true;
  }

  undo() {
    return this.#move(this.#past, this.#future);
  }

  redo() {
    return this.#move(this.#future, this.#past);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** Forgets the changes after they were saved. */
  clear() {
    [this.entries, this.comment, this.#past, this.#future] = [new Map(), "", [], []];
  }

  store() {
    sessionStorage.removeItem(this.storageKey);
    if (!this.entries.size) return;
    try {
      sessionStorage.setItem(this.storageKey, JSON.stringify({ entries: [...this.entries.values()], comment: this.comment }));
    } catch {
      // The storage is full. The draft stays in memory, and the browser warns before the page is left.
    }
  }

  /** Goes to another state, and returns the id of a row that differs in it. */
  #move(from, to) {
    if (!from.length) return null;
    const old = this.entries;
    to.push(old);
    this.entries = from.pop();
    return [...old.keys(), ...this.entries.keys()].find((id) => old.get(id) !== this.entries.get(id));
  }
}

export function reverted(entry) {
  return { ...entry, after: {}, deleted: false };
}

export function asRequest({ before, after, deleted }) {
  return { before, after: deleted ? null : after };
}
