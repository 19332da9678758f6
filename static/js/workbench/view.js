// Controls which activity, section, pane and filter are shown, and stores that state in the URL.
import { definitionForm } from "./form.js";

const KEPT = ["section", "pane", "q", "env"];
const pane = () => document.getElementById("parameters");

function remember(name, value) {
  const url = new URL(location);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  history.replaceState(history.state, "", url);
}

function resizeEditors() {
  for (const textarea of definitionForm().querySelectorAll("textarea")) textarea.editor?.resize(true);
}

function showSection(section) {
  for (const tab of definitionForm().querySelectorAll("[role=tab]")) {
    tab.ariaSelected = tab.dataset.section === section;
    document.getElementById(`section-${tab.dataset.section}`).hidden = tab.dataset.section !== section;
  }
  remember("section", section === "properties" ? "" : section);
  resizeEditors();
}

export function showPane(isShown) {
  const button = document.getElementById("pane-switch");
  if (!button) return;
  pane().hidden = !isShown;
  button.ariaExpanded = isShown;
  remember("pane", isShown ? "1" : "");
}

export function reveal(element) {
  const section = element.closest("[role=tabpanel]");
  if (section) showSection(section.id.replace("section-", ""));
  if (pane().contains(element)) showPane(true);
}

function markSelected() {
  for (const link of document.querySelectorAll("#activity-list a")) {
    link.ariaCurrent = link.dataset.activity === definitionForm().dataset.activity ? "page" : null;
  }
}

document.addEventListener("click", ({ target }) => {
  const tab = target.closest("#definition-form [role=tab]");
  if (tab) showSection(tab.dataset.section);
  if (target.closest("#pane-switch")) {
    showPane(pane().hidden);
    if (!pane().hidden) pane().querySelector("button").focus();
  } else if (target.closest("[data-hide-pane]")) {
    showPane(false);
    document.getElementById("pane-switch").focus();
  }
});

document.addEventListener("keydown", ({ target, key }) => {
  if (!target.matches("#definition-form [role=tab]")) return;
  const next = { ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling }[key];
  next?.focus();
  next?.click();
});

document.getElementById("activity-filter")?.addEventListener("input", ({ target }) => remember("q", target.value));

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (!["editor", "activity-list"].includes(detail.target.id)) return;
  const [url, now] = [new URL(detail.path, location), new URLSearchParams(location.search)];
  for (const name of KEPT) if (now.has(name) && detail.elt.name !== name) url.searchParams.set(name, now.get(name));
  if (detail.target.id === "activity-list") url.searchParams.set("selected", definitionForm().dataset.activity);
  detail.path = url.pathname + url.search;
});

// After a validation error, the server chooses what to show. Otherwise the current URL does.
document.addEventListener("htmx:afterSwap", ({ detail, target }) => {
  if (target.id !== "editor" || !definitionForm().dataset.activity) return;
  const now = new URLSearchParams(location.search);
  const hasErrors = definitionForm().querySelector(".field-error");
  showSection(hasErrors ? definitionForm().dataset.section : (now.get("section") ?? "properties"));
  showPane(now.has("pane") || Boolean(hasErrors && !pane().hidden));
  markSelected();
  // Use the activity's URL: the DTP's URL shows the first activity, and a save may change which that is.
  if (detail.requestConfig.verb === "post") history.replaceState(history.state, "", definitionForm().dataset.url + location.search);
});

document.querySelector("#activity-list [aria-current]")?.scrollIntoView({ block: "center" });
