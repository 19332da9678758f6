// Shows how much of a file has been sent, and refuses one that is too large before sending it.
import { toast } from "./toasts.js";

const megabytes = (bytes) => `${Math.ceil(bytes / 2 ** 20).toLocaleString()} MB`;

document.addEventListener("htmx:beforeRequest", (event) => {
  const input = event.target.querySelector("input[data-limit]");
  const file = input?.files[0];
  if (file?.size > Number(input?.dataset.limit)) {
    event.preventDefault();
    toast(`${file.name} has ${megabytes(file.size)}. The limit here is ${megabytes(input.dataset.limit)}.`, "error");
  }
});

document.addEventListener("htmx:xhr:progress", ({ target, detail: { loaded, total } }) => {
  const sending = target.querySelector("[data-sending]");
  if (!sending || !total) return;
  sending.hidden = false;
  sending.querySelector("progress").value = loaded / total;
  sending.querySelector("p").textContent = loaded < total ? `Sent ${megabytes(loaded)} of ${megabytes(total)}` : "Reading the file…";
});
