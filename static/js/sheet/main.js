// The editable grid: its toolbar, and its requests to check, review and save the draft.
import { csrfToken } from "../requests.js";
import { clearErrors } from "../toasts.js";
import { asRequest, Draft, reverted } from "./draft.js";
import { Input } from "./input.js";
import { Sheet } from "./sheet.js";
import { counted, describeSelection } from "./status.js";
import { View } from "./view.js";

const CHECK_DELAY_MS = 200;
const byId = (id) => document.getElementById(id);
const dataOf = (id) => JSON.parse(byId(id).textContent);
const [root, editor, filter, dialog, formats] = ["sheet", "cell-editor", "row-filter", "dialog", "formats"].map(byId);
const button = (name) => root.querySelector(`[data-command="${name}"]`);

const definition = dataOf("sheet-definition");
const draft = new Draft(definition.storage_key, definition.columns);
const sheet = new Sheet(draft, definition);
const view = new View(sheet, root.querySelector(".sheet"), editor);
const input = new Input(sheet, view, editor, review);
/** The entries that the open review shows, in the order of its positions. */
let reviewed = [];
let timer;

function editOf(entries) {
  const { decimal, date_order } = formats.elements;
  return JSON.stringify({ rows: entries.map(asRequest), decimal: decimal.value || null, date_order: date_order.value || null });
}

function mark(entries, marks) {
  entries.forEach((entry, position) => sheet.marks.set(entry, marks[position]));
  show();
}

async function check() {
  const entries = [...draft.entries.values()];
  if (!entries.length) return;
  const started = timer;
  const request = { method: "POST", headers: { "X-CSRFToken": csrfToken(), "HX-Request": "true" } };
  // A check that fails is not reported here, because the review repeats it.
  const response = await fetch(root.dataset.check, { ...request, body: new URLSearchParams({ edit: editOf(entries) }) }).catch(() => null);
  const marks = response?.ok && (await response.json());
  if (marks && started === timer) mark(entries, marks);
}

function review() {
  if (!draft.entries.size) return;
  // The dialog shows the draft as it was sent, so the grid accepts no change in the meantime.
  root.inert = true;
  reviewed = [...draft.entries.values()];
  const values = { edit: editOf(reviewed), comment: draft.comment };
  htmx.ajax("post", root.dataset.review, { source: root, target: dialog, values }).catch(() => null).finally(acceptInput);
}

function acceptInput() {
  root.inert = false;
  input.focus();
}

/** Returns each problem as [row id, column number], in the order of the draft. */
function problems() {
  return [...draft.entries.values()].flatMap((entry) => {
    const { problems = {}, conflict } = sheet.marks.get(entry) ?? {};
    const names = [...Object.keys(problems), ...(conflict ? [""] : [])];
    return names.map((name) => [entry.id, Math.max(0, sheet.columns.findIndex((column) => column.name === name))]);
  });
}

function goToProblem() {
  const all = problems();
  const here = all.findLastIndex(([id, column]) => id === sheet.rows[sheet.active.row].id && column === sheet.active.column);
  const [id, column] = all[(here + 1) % all.length] ?? [];
  if (!id) return;
  const position = () => sheet.rows.findIndex((row) => row.id === id);
  if (position() < 0) showOnlyEdited(true);
  input.goTo({ row: position(), column });
}

function showOnlyEdited(isOn) {
  sheet.onlyEdited = button("onlyEdited").ariaPressed = byId("results").hidden = isOn;
  sheet.refresh();
  view.fitColumns();
  input.goTo({ row: 0, column: sheet.active.column });
}

/** Resolves stale rows. Keeping an edit applies it to the row as it is stored now. */
function resolve(entries, keepsMine) {
  const resolved = entries.flatMap((entry) => {
    const { stored } = sheet.marks.get(entry);
    if (!keepsMine) return [reverted(entry)];
    if (stored) return [reverted(entry), { ...draft.rowOf(stored), after: entry.after, deleted: entry.deleted }];
    const cells = sheet.columns.map((column) => [column.name, sheet.typedText(entry, column)]);
    return [reverted(entry), draft.newRow(Object.fromEntries(cells))];
  });
  sheet.apply(resolved);
  reloadRows();
  if (draft.entries.size) review();
  else dialog.close();
}

function reloadRows() {
  htmx.ajax("get", location.href, { source: "#results", target: "#results" });
}

function sortBy(name) {
  const { sort, descending } = sheet.page;
  const wanted = sort !== name ? { sort: name, order: "asc" } : descending ? { sort: "", order: "" } : { sort, order: "desc" };
  for (const [field, value] of Object.entries(wanted)) {
    const hidden = filter.elements[field] ?? filter.appendChild(document.createElement("input"));
    Object.assign(hidden, { type: "hidden", name: field, value });
  }
  filter.requestSubmit();
}

function show() {
  view.draw();
  input.follow();
  const { text, isError } = describeSelection(sheet);
  Object.assign(byId("cell-status"), { textContent: text, className: isError ? "field-error grow" : "muted grow truncate" });
  byId("draft-status").textContent = draft.entries.size ? `${counted(draft.entries.size, "row")} not saved` : "No changes";
  const count = problems().length;
  Object.assign(button("goToProblem"), { hidden: !count, textContent: counted(count, "problem") });
  button("undo").disabled = !draft.canUndo;
  button("redo").disabled = !draft.canRedo;
  button("review").disabled = button("discard").hidden = !draft.entries.size;
  byId("done").hidden = draft.entries.size > 0;
}

function showPage() {
  const [page, previous] = [dataOf("sheet-page"), sheet.page];
  // The columns have changed. The draft survives the reload.
  if (page.revision !== definition.revision) return location.reload();
  input.commit();
  sheet.setPage(page);
  view.fitColumns();
  for (const header of view.table.tHead.querySelectorAll("[data-sort]")) {
    header.parentNode.ariaSort = header.dataset.sort !== page.sort ? null : page.descending ? "descending" : "ascending";
  }
  if (previous && previous.query !== page.query) showOnlyEdited(false);
  if (previous && !filter.contains(document.activeElement)) input.focus();
}

function readFormats() {
  sheet.decimal = formats.elements.decimal.value;
  sheet.marks = new WeakMap();
  for (const select of formats.elements) localStorage.setItem(`sheet ${select.name}`, select.value);
}

const COMMANDS = {
  addRow: () => input.addRow(),
  deleteRows: () => sheet.deleteRows(),
  revertRows: () => sheet.revertRows(),
  undo: () => sheet.travel("undo"),
  redo: () => sheet.travel("redo"),
  onlyEdited: () => showOnlyEdited(!sheet.onlyEdited),
  discard: () => sheet.apply([...draft.entries.values()].map(reverted)),
  goToProblem,
  review,
};

root.addEventListener("click", ({ target }) => {
  const { command, sort } = target.closest("button")?.dataset ?? {};
  if (sort !== undefined) sortBy(sort);
  if (!command) return;
  input.focus();
  COMMANDS[command]();
});
dialog.addEventListener("click", ({ target }) => {
  const { keep, position, showProblem } = target.closest("button")?.dataset ?? {};
  if (keep) resolve(position ? [reviewed[position]] : reviewed.filter((entry) => sheet.marks.get(entry).conflict), keep === "mine");
  if (showProblem === undefined) return;
  dialog.close();
  goToProblem();
});
dialog.addEventListener("input", ({ target }) => {
  if (target.name !== "comment") return;
  draft.comment = target.value;
  draft.store();
});
dialog.addEventListener("htmx:afterSwap", () => byId("review-marks") && mark(reviewed, dataOf("review-marks")));
// A dialog returns the focus at once to where it was on opening. Its `close` event comes later, after keys may be lost.
dialog.addEventListener("htmx:beforeSwap", acceptInput);
document.addEventListener("sheet-saved", () => {
  draft.clear();
  if (sheet.onlyEdited) showOnlyEdited(false);
  sheet.changed();
  reloadRows();
});
formats.addEventListener("change", () => {
  readFormats();
  sheet.changed();
});
byId("results").addEventListener("htmx:afterSwap", showPage);
sheet.addEventListener("show", show);
sheet.addEventListener("change", () => {
  clearErrors();
  draft.store();
  view.fitColumns();
  clearTimeout(timer);
  timer = setTimeout(check, CHECK_DELAY_MS);
});
addEventListener("beforeunload", (event) => {
  input.commit();
  if (draft.entries.size) event.preventDefault();
});

// A stored draft was typed for the formats of its time, so they are remembered too.
for (const select of formats.elements) select.value = localStorage.getItem(`sheet ${select.name}`) ?? "";
readFormats();
showPage();
input.focus();
check();
