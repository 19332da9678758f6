// The theme and the folded panel are kept in cookies, so that the next page is right from its first paint.
const YEAR = 365 * 24 * 3600;
const preferences = document.documentElement.dataset;

function remember(name, value) {
  preferences[name] = value;
  document.cookie = `${name}=${value}; path=/; max-age=${YEAR}; samesite=lax`;
}

function markTheme() {
  for (const button of document.querySelectorAll("[data-set-theme]")) {
    button.ariaPressed = button.dataset.setTheme === preferences.theme;
  }
}

document.addEventListener("click", ({ target }) => {
  const theme = target.closest("[data-set-theme]");
  if (theme) {
    remember("theme", theme.dataset.setTheme);
    markTheme();
  }
  if (target.closest("[data-fold-panel]")) remember("panel", preferences.panel ? "" : "folded");
});
markTheme();
