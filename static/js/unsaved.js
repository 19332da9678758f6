// A form with `data-guard` has `data-dirty` from the first keystroke until it is saved.
import { REFUSED_FORM } from "./requests.js";

const GUARDED = "form[data-guard]";

function dirtyForms(within) {
  return [within, ...within.querySelectorAll(GUARDED)].filter((form) => form.matches("[data-dirty]"));
}

export function mayDiscard(within, except = null) {
  const forms = dirtyForms(within).filter((form) => !form.contains(except) && form !== except?.form);
  return !forms.length || confirm("You have unsaved changes. Discard them?");
}

document.addEventListener("input", ({ target }) => {
  if (target.name && target.form?.matches(GUARDED)) target.form.dataset.dirty = "";
});

// An ordinary submission leaves the page. For an HTMX submission, the default is already prevented.
document.addEventListener("submit", (event) => {
  if (!event.defaultPrevented) delete event.target.dataset.dirty;
});

document.addEventListener("htmx:beforeRequest", (event) => {
  const { target, requestConfig } = event.detail;
  if (!mayDiscard(target, requestConfig.elt)) event.preventDefault();
});

document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr, requestConfig } }) => {
  const { elt, triggeringEvent, verb } = requestConfig;
  const isSaved = xhr.status < 300 && verb !== "get";
  const isSubmission = triggeringEvent?.type === "submit" || xhr.getResponseHeader("HX-Redirect");
  if (isSaved && isSubmission) delete (elt.form ?? elt.closest(GUARDED))?.dataset.dirty;
});

document.addEventListener("htmx:afterSettle", ({ detail, target }) => {
  if (!REFUSED_FORM.includes(detail.xhr?.status)) return;
  const form = target.closest(GUARDED) ?? target.querySelector(GUARDED);
  if (form) form.dataset.dirty = "";
});

addEventListener("beforeunload", (event) => {
  if (dirtyForms(document.body).length) event.preventDefault();
});
