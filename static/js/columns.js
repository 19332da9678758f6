// Adds, moves and removes the rows of a dataset's column editor.
const ACTIONS = {
  add() {
    const rows = document.querySelector("#columns");
    const row = document.querySelector("#blank-column").content.firstElementChild.cloneNode(true);
    const taken = [...rows.querySelectorAll("[name=row]")].map((input) => Number(input.value));
    for (const input of row.querySelectorAll("[name=row], [name=key]")) input.value = Math.max(0, ...taken) + 1;
    rows.append(row);
    row.querySelector("[name=name]").focus();
  },
  // The neighbour moves, so that the button keeps the focus.
  up: (row) => row.previousElementSibling && row.after(row.previousElementSibling),
  down: (row) => row.nextElementSibling && row.before(row.nextElementSibling),
  remove(row) {
    const neighbour = row.nextElementSibling ?? row.previousElementSibling;
    (neighbour?.querySelector("[name=name]") ?? document.querySelector("[data-column=add]")).focus();
    row.remove();
  },
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-column]");
  if (!button) return;
  button.form.dataset.dirty = "";
  ACTIONS[button.dataset.column](button.closest("tr"));
});
