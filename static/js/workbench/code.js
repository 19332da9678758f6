// Completion and the context menu for the workbench's code editors.
import { offerNames } from "../completion.js";
import { field, forEachEditor, definitionForm } from "./form.js";

const CALLS = {
  pgsql: (name, value) => `select setv('${name}', ${value});`,
  python: (name, value) => `setv("${name}", ${value})`,
  sh: (name, value) => `setv ${name} ${value}`,
};
let ofWorkspace;
const ofEngines = new Map();

async function known() {
  ofWorkspace ??= fetch(document.querySelector("[data-names]").dataset.names).then((answer) => answer.json());
  const { datasets, descriptions, variables } = await ofWorkspace.catch(() => {
    ofWorkspace = null;
    return { datasets: {} };
  });
  const own = document.getElementById("inputs").dataset.variables.split(" ").map((name) => [name, "variable"]);
  return { datasets, descriptions, variables: { ...Object.fromEntries(own.filter(([name]) => name)), ...variables }, target: field("target")?.value };
}

function engineOf(textarea) {
  const engine = textarea.matches("[data-on-engine]") && field("engine")?.value;
  if (!engine || engine === "postgresql") return null;
  function ask(table = "") {
    const url = `${document.querySelector("[data-engine-names]").dataset.engineNames}?${new URLSearchParams({ engine, table })}`;
    if (!ofEngines.has(url)) ofEngines.set(url, fetch(url).then((answer) => answer.json()).catch(() => ({})));
    return ofEngines.get(url);
  }
  // Spark reads a name in double quotes as a text.
  return { ask, mark: engine === "duckdb" ? '"' : "`" };
}

// Datasets and tables may have been created in another tab.
addEventListener("focus", () => {
  ofWorkspace = null;
  ofEngines.clear();
});

/** Inserts a `setv` line for each output that the code does not assign yet. Tab moves between the placeholders. */
function insertCalls({ editor, value: code, dataset }) {
  const declared = [...definitionForm().querySelectorAll("[data-output]")].map(({ value }) => value.trim()).filter((name) => /^\w+$/.test(name));
  const unassigned = declared.filter((name) => !new RegExp(`setv\\W+(name\\W+)?${name}\\b`, "i").test(code));
  const names = unassigned.length ? unassigned : [`\${1:${declared[0] ?? "name"}}`];
  const calls = names.map((name, at) => CALLS[dataset.editor](name, `\${${at + 2}:0}`));
  // Undo takes back these lines alone, however soon after the last key they come.
  editor.session.markUndoGroup();
  editor.clearSelection();
  editor.navigateLineEnd();
  const isBlank = !editor.session.getLine(editor.getCursorPosition().row).trim();
  ace.config.loadModule("ace/ext/language_tools", () => editor.insertSnippet((isBlank ? "" : "\n") + calls.join("\n")));
}

function openMenu(textarea, x, y) {
  const { editor } = textarea;
  const menu = Object.assign(document.createElement("div"), { className: "menu-items context-menu", popover: "auto", role: "menu" });
  const item = Object.assign(document.createElement("button"), { textContent: "Set cross-node parameters", role: "menuitem" });
  menu.append(item);
  document.getElementById("main").append(menu);
  menu.showPopover();
  menu.style.left = `${Math.min(x, innerWidth - menu.offsetWidth)}px`;
  menu.style.top = `${Math.min(y, innerHeight - menu.offsetHeight)}px`;
  item.focus();
  item.addEventListener("click", () => {
    menu.hidePopover();
    editor.focus();
    insertCalls(textarea);
  });
  menu.addEventListener("keydown", ({ key }) => ["Escape", "Tab"].includes(key) && (menu.hidePopover(), editor.focus()));
  menu.addEventListener("toggle", ({ newState }) => newState === "closed" && menu.remove());
}

// With Shift or a selection, the browser's own menu opens instead, for copying and pasting.
function offerMenu(textarea) {
  const { editor } = textarea;
  const atCursor = () => {
    const { pageX, pageY } = editor.renderer.textToScreenCoordinates(editor.getCursorPosition());
    openMenu(textarea, pageX, pageY + editor.renderer.lineHeight);
  };
  editor.commands.addCommand({ name: "menu", bindKey: "Shift-F10", exec: atCursor });
  editor.container.addEventListener("contextmenu", (event) => {
    if (event.shiftKey || !editor.selection.isEmpty()) return;
    event.preventDefault();
    event.stopPropagation();
    const open = () => openMenu(textarea, event.clientX, event.clientY);
    // Releasing the button would dismiss a menu that is open already.
    if (event.buttons) addEventListener("pointerup", () => setTimeout(open), { once: true });
    else open();
  }, true);
}

forEachEditor((textarea) => {
  if (textarea.readOnly) return;
  offerNames(textarea.editor, known, () => engineOf(textarea));
  if (textarea.matches("[data-sets-outputs]")) offerMenu(textarea);
});
