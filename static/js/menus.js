// A menu is a <details class="menu">. Its items are positioned relative to the window, so no scrolling box clips them.
const GAP = 4;

function place(menu) {
  const items = menu.querySelector(".menu-items");
  const button = menu.querySelector("summary").getBoundingClientRect();
  const fitsRight = button.left + items.offsetWidth < innerWidth - GAP;
  const fitsBelow = button.bottom + items.offsetHeight < innerHeight - 2 * GAP;
  items.style.left = `${Math.max(GAP, fitsRight ? button.left : button.right - items.offsetWidth)}px`;
  items.style.top = `${Math.max(GAP, fitsBelow ? button.bottom + GAP : button.top - GAP - items.offsetHeight)}px`;
}

function openMenus() {
  return document.querySelectorAll(".menu[open]");
}

function close(menu) {
  if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
  menu.open = false;
}

function step(menu, by) {
  const items = [...menu.querySelectorAll(".menu-items :is(a, button):not(:disabled)")];
  const at = items.indexOf(document.activeElement);
  items.at(at < 0 ? Math.min(by, 0) : (at + by) % items.length)?.focus();
}

for (const name of ["toggle", "scroll"]) document.addEventListener(name, () => openMenus().forEach(place), true);

document.addEventListener("click", ({ target }) => {
  for (const menu of openMenus()) {
    if (!menu.contains(target)) close(menu);
    // Close after the form is sent, because HTMX forgets the pressed button when it loses the focus.
    else if (target.closest(".menu-items :is(a, button)")) setTimeout(close, 0, menu);
  }
});

document.addEventListener("focusin", ({ target }) => {
  for (const menu of openMenus()) if (!menu.contains(target) && !target.contains(menu)) close(menu);
});

document.addEventListener("keydown", (event) => {
  const [menu] = openMenus();
  if (menu && event.key === "Escape") close(menu);
  else if (menu && event.key === "ArrowDown") step(menu, 1);
  else if (menu && event.key === "ArrowUp") step(menu, -1);
  else if (event.key === "/" && !event.target.matches("input, textarea, select")) document.getElementById("search").focus();
  else return;
  event.preventDefault();
});
