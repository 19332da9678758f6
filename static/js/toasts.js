const SHOWN_MS = 5000;
const toasts = document.getElementById("toasts");

/** Shows a toast. An error stays until it is dismissed or a later request succeeds. */
export function toast(text, tone = "success", link = null) {
  for (const old of toasts.children) if (old.firstChild.textContent === text) old.remove();
  const message = element("div", { className: `toast ${tone}` });
  message.append(element("span", { textContent: text }));
  if (link) message.append(element("a", { className: "button small", target: "_blank", ...link }));
  const dismiss = element("button", { className: "button ghost small square", textContent: "✕", ariaLabel: "Dismiss" });
  dismiss.addEventListener("click", () => message.remove());
  message.append(dismiss);
  toasts.append(message);
  raise();
  if (tone !== "error") setTimeout(() => message.remove(), SHOWN_MS);
}

export function clearErrors() {
  for (const message of toasts.querySelectorAll(".error")) message.remove();
}

export const signInUrl = toasts.dataset.signIn;

/** Moves the toasts into the open dialog, because outside it they would be dimmed and not clickable. */
function raise() {
  const dialog = document.querySelector("dialog[open]");
  (dialog ?? document.body).append(toasts);
  dialog?.addEventListener("close", () => document.body.append(toasts), { once: true });
  toasts.showPopover();
}

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

for (const message of [...toasts.children]) {
  message.remove();
  toast(message.textContent, message.classList[1]);
}
document.addEventListener("toast", (event) => toast(event.detail.text, event.detail.tone));
