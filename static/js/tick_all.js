// A box with data-tick-all="name" ticks or unticks its form's boxes of that name.
document.addEventListener("change", ({ target }) => {
  const name = target.dataset.tickAll;
  if (!name) return;
  for (const box of target.form.querySelectorAll(`input[name="${name}"]`)) box.checked = target.checked;
});
