// A checkbox with data-tick-all="name" ticks or unticks all checkboxes of that name in its form.
document.addEventListener("change", ({ target }) => {
  const name = target.dataset.tickAll;
  if (!name) return;
  for (const box of target.form.querySelectorAll(`input[name="${name}"]`)) box.checked = target.checked;
});
