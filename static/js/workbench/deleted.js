// If the activity has been deleted elsewhere, its form is all that is left of the edit. Offer to save it as new.
import { definitionForm } from "./form.js";

document.addEventListener(
  "htmx:responseError",
  (event) => {
    const { elt, xhr } = event.detail;
    const url = definitionForm()?.dataset.recreate;
    if (xhr.status !== 404 || !url || !elt.matches("#definition-form, #redraw, #check")) return;
    event.stopPropagation();
    if (elt.id !== "check") htmx.ajax("get", url, "#dialog");
  },
  { capture: true },
);
