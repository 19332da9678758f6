// The `data-live` region reloads while it contains a `data-refresh` attribute (an interval in seconds).
// With `data-stay`, its forms and its links to this page also update the URL and the region without a page load.
import { patchChildren } from "./patch.js";

const TYPING_MS = 200;
const region = document.querySelector("[data-live]");
let timer, typing, heldBack, isBusy, afterMove;

function schedule() {
  clearTimeout(timer);
  const seconds = region.querySelector("[data-refresh]")?.dataset.refresh;
  if (seconds) timer = setTimeout(() => (document.hidden ? schedule() : refresh()), seconds * 1000);
}

async function refresh() {
  if (isBusy) return;
  isBusy = true;
  const url = location.href;
  let answer;
  const handler = (_, { xhr }) => (answer = xhr);
  await htmx.ajax("GET", url, { source: region, handler }).catch(() => {});
  isBusy = false;
  if (url !== location.href) return refresh();
  // The sign-in has expired or the run no longer exists. Reload, so that the whole page shows the error.
  if (answer?.status >= 400 && answer.status < 500) return location.reload();
  region.toggleAttribute("data-offline", answer?.status !== 200);
  if (answer?.status === 200) show(answer.responseText);
  schedule();
}

function show(html) {
  const log = region.querySelector("[data-follow]");
  const wasAtEnd = !log || log.scrollHeight - log.scrollTop - log.clientHeight < 4;
  const template = Object.assign(document.createElement("template"), { innerHTML: html });
  heldBack = patchChildren(region, template.content) ? null : html;
  htmx.process(region);
  if (wasAtEnd && getSelection().isCollapsed) follow();
  afterMove?.();
  afterMove = null;
}

function follow() {
  const log = region.querySelector("[data-follow]");
  log?.scrollTo(0, log.scrollHeight);
}

function reveal() {
  follow();
  for (const node of region.querySelectorAll("tr.selected, .log:not(.hits) mark:first-of-type")) node.scrollIntoView({ block: "nearest" });
}

function go(url, method, then) {
  history[method](null, "", url);
  afterMove = then;
  refresh();
}

function send(form) {
  const url = new URL(location);
  for (const [name, value] of new FormData(form)) value ? url.searchParams.set(name, value) : url.searchParams.delete(name);
  go(url, "replaceState");
}

// A failed poll is shown in the region, to avoid a new toast every second.
region.addEventListener("htmx:sendError", (event) => event.target === region && event.stopPropagation());
region.addEventListener("htmx:afterSwap", schedule);
document.addEventListener("selectionchange", () => heldBack && getSelection().isCollapsed && show(heldBack));

if (region.hasAttribute("data-stay")) {
  region.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (link?.pathname !== location.pathname || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    getSelection().removeAllRanges();
    const [row, opensPanel] = [region.querySelector("tr.selected .name"), link.matches(".name.mono") && !event.detail];
    go(link.href, "pushState", () => {
      if (!link.closest(".timeline")) reveal();
      // Move the focus to the panel and back, so that keyboard users skip the rows in between.
      if (opensPanel || !link.isConnected) (region.querySelector("#panel-title") ?? row)?.focus();
    });
  });
  region.addEventListener("input", ({ target: { form } }) => {
    clearTimeout(typing);
    if (form && !form.hasAttribute("data-on-submit")) typing = setTimeout(send, TYPING_MS, form);
  });
  region.addEventListener("submit", (event) => {
    event.preventDefault();
    send(event.target);
  });
  addEventListener("popstate", () => {
    afterMove = () => region.querySelectorAll("form").forEach((form) => form.reset());
    refresh();
  });
  reveal();
}
schedule();
