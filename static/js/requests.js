// A failed request replaces nothing: the error is shown, and the user's input is kept.
import { clearErrors, signInUrl, toast } from "./toasts.js";

export const REFUSED_FORM = [409, 422];

// Signing in again, in any tab, changes the token that the page was rendered with.
export function csrfToken() {
  return document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "";
}

// A double click must not launch or create twice. HTMX would queue the second request and send it after the first.
const PAGE_LOAD_MS = 1500;
const busy = new WeakSet();

document.addEventListener("htmx:confirm", (event) => {
  if (busy.has(event.detail.elt)) event.preventDefault();
});

document.addEventListener("htmx:beforeSend", ({ detail: { xhr, requestConfig } }) => {
  const { elt, triggeringEvent, verb } = requestConfig;
  if (verb === "get" || !["click", "submit"].includes(triggeringEvent?.type)) return;
  busy.add(elt);
  xhr.addEventListener("loadend", () => {
    setTimeout(() => busy.delete(elt), xhr.getResponseHeader("HX-Redirect") ? PAGE_LOAD_MS : 0);
  });
});

document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = csrfToken();
  detail.formData.delete("csrfmiddlewaretoken");
});

document.addEventListener("submit", ({ target }) => {
  const token = target.elements.csrfmiddlewaretoken;
  if (token && csrfToken()) token.value = csrfToken();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (REFUSED_FORM.includes(detail.xhr.status)) Object.assign(detail, { shouldSwap: true, isError: false });
  if (!detail.isError && detail.requestConfig.verb !== "get") clearErrors();
});

document.addEventListener("htmx:afterSettle", ({ detail, target }) => {
  if (!REFUSED_FORM.includes(detail.xhr?.status)) return;
  const invalid = target.querySelector("[aria-invalid=true]");
  (invalid?.editor ?? invalid)?.focus();
});

document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  if (xhr.status === 401) {
    const link = { href: signInUrl, textContent: "Sign in" };
    toast("Your sign-in has expired. Sign in in a new tab, then try again here. What you typed is kept.", "error", link);
  } else {
    const isExplained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
    toast(isExplained ? xhr.responseText : `The server answered with error ${xhr.status}. Try again.`, "error");
  }
});

document.addEventListener("htmx:sendError", () => {
  toast("The server cannot be reached. What you typed is kept. Try again in a moment.", "error");
});
