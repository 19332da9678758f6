// The dialog that browses a connection's tables, and writes a loading's query.
import { field } from "./form.js";

// The form may be drawn again while the dialog is open, so this is the loading's name and not its element.
let loading;

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (!detail.elt.matches("[data-browses]")) return;
  loading = detail.elt.closest("[data-row]").dataset.row;
  detail.parameters.connection = field(`${loading}.connection`).value;
});

const boxes = () => [...document.querySelectorAll("#table-columns [data-column]")];

document.addEventListener("change", ({ target }) => {
  if (!target.closest("#table-columns")) return;
  if (target.matches("[data-every-column]")) for (const box of boxes()) box.checked = target.checked;
  document.querySelector("[data-select-from]").disabled = !boxes().some(({ checked }) => checked);
});

document.addEventListener("click", ({ target }) => {
  const table = target.closest("[data-select-from]")?.dataset.selectFrom;
  if (!table) return;
  const { editor } = field(`${loading}.query`);
  if (editor.getValue().trim() && !confirm("Replace the loading's query?")) return;
  const columns = boxes().filter(({ checked }) => checked).map(({ dataset }) => dataset.column);
  target.closest("dialog").close();
  editor.setValue(`select\n  ${columns.join(",\n  ")}\nfrom ${table}`, 1);
  editor.focus();
});
