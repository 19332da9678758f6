// Turns each <textarea data-editor="MODE"> into an Ace editor. The text area remains the form's field, and its `.editor` is the Ace instance.
const ACE = new URL("../django_ace/ace/", import.meta.url).href;
const MAX_LINES = 40;
let loading;

function load(tag, properties) {
  return new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement(tag), properties, { onload, onerror }));
  });
}

async function loadAce() {
  await Promise.all([
    load("script", { src: `${ACE}ace.js` }),
    load("link", { rel: "stylesheet", href: `${ACE}css/ace.css` }),
    load("link", { rel: "stylesheet", href: new URL("../css/editor.css", import.meta.url) }),
  ]);
  ace.config.set("useStrictCSP", true);
  ace.config.set("basePath", ACE);
}

function attach(textarea) {
  const box = Object.assign(document.createElement("div"), { className: "editor" });
  const hadFocus = document.activeElement === textarea;
  textarea.after(box);
  textarea.hidden = true;
  const editor = ace.edit(box, {
    value: textarea.value,
    // The content security policy allows no worker, which Ace would start for YAML.
    useWorker: false,
    mode: `ace/mode/${textarea.dataset.editor}`,
    theme: { cssClass: "ace-tierflow" },
    minLines: textarea.rows,
    maxLines: Math.max(textarea.rows, MAX_LINES),
    readOnly: textarea.readOnly || textarea.matches(":disabled"),
    placeholder: textarea.placeholder,
    showGutter: textarea.rows > 2,
    showFoldWidgets: false,
    showPrintMargin: false,
    highlightActiveLine: false,
    newLineMode: "unix",
    useWorker: false,
    wrap: true,
  });
  editor.renderer.setScrollMargin(6, 6);
  editor.renderer.setPadding(8);
  editor.on("change", () => {
    textarea.value = editor.getValue();
    textarea.dispatchEvent(new Event("input", { bubbles: true }));
  });
  label(editor, textarea);
  bindKeys(editor, textarea);
  textarea.editor = editor;
  if (hadFocus) editor.focus();
  textarea.dispatchEvent(new CustomEvent("editor:ready", { bubbles: true, detail: { editor } }));
}

function label(editor, textarea) {
  const [element] = textarea.labels;
  const input = editor.textInput.getElement();
  input.ariaLabel = textarea.ariaLabel ?? element?.textContent.trim() ?? "Code";
  // Ace rewrites the label to announce the cursor's row, and keeps only the text of this option.
  editor.setOption("textInputAriaLabel", input.ariaLabel);
  input.ariaDescription = "Press Escape, then Tab, to leave the editor.";
  element?.addEventListener("click", () => editor.focus());
}

// Tab indents until the user presses Escape. In a field of one or two lines, Tab always moves the focus.
function bindKeys(editor, textarea) {
  const isShort = textarea.rows <= 2;
  let indents;
  const useTab = (toIndent) => {
    indents = toIndent;
    editor.commands.bindKeys({ Tab: toIndent ? "indent" : null, "Shift-Tab": toIndent ? "outdent" : null });
  };
  editor.on("focus", () => useTab(!isShort && !editor.getReadOnly()));
  editor.commands.addCommands([
    { name: "leave", bindKey: "Esc", isAvailable: () => indents, exec: () => useTab(false) },
    { name: "submit", bindKey: { win: "Ctrl-Enter", mac: "Cmd-Enter" }, exec: () => textarea.form?.requestSubmit() },
  ]);
}

export async function attachEditors(within) {
  const textareas = within.querySelectorAll("textarea[data-editor]");
  if (!textareas.length) return;
  await (loading ??= loadAce());
  for (const textarea of textareas) if (!textarea.editor && textarea.isConnected) attach(textarea);
}

document.addEventListener("htmx:load", ({ target }) => attachEditors(target.parentElement ?? target));
document.addEventListener("htmx:beforeCleanupElement", ({ target }) => target.editor?.destroy());
