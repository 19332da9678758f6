// The lineage diagram is one stop for Tab. Inside it, the arrow keys move between the boxes.
let frame, boxes, arrows;

const spot = (box) => box.transform.baseVal[0].matrix;

function neighbours(box, key) {
  const number = boxes.indexOf(box);
  if (key === "ArrowUp" || key === "ArrowDown") {
    const next = boxes[number + (key === "ArrowUp" ? -1 : 1)];
    return next && spot(next).e === spot(box).e ? [next] : [];
  }
  const [here, there] = key === "ArrowRight" ? ["from", "to"] : ["to", "from"];
  const linked = arrows.filter((arrow) => Number(arrow.dataset[here]) === number).map((arrow) => boxes[arrow.dataset[there]]);
  const distance = (other) => Math.abs(spot(other).f - spot(box).f);
  const side = key === "ArrowRight" ? 1 : -1;
  // Where no arrow leads on, go to the next column, so that every box can be reached.
  const beyond = boxes.filter((other) => side * (spot(other).e - spot(box).e) > 0);
  const gap = (other) => Math.abs(spot(other).e - spot(box).e);
  return (linked.length ? linked : beyond).sort((one, other) => gap(one) - gap(other) || distance(one) - distance(other));
}

function highlight(box) {
  const number = String(boxes.indexOf(box));
  for (const arrow of arrows) arrow.classList.toggle("near", arrow.dataset.from === number || arrow.dataset.to === number);
}

function choose(box) {
  for (const each of boxes) each.tabIndex = each === box ? 0 : -1;
  highlight(box);
}

function connect() {
  const found = document.querySelector(".lineage");
  if (!found || found === frame) return;
  frame = found;
  boxes = [...frame.querySelectorAll(".box")];
  arrows = [...frame.querySelectorAll(".arrow")];
  const first = frame.querySelector(".focus") ?? boxes[0];
  choose(first);
  highlight(frame.querySelector(".focus"));
  frame.scrollTo(spot(first).e + first.getBBox().width / 2 - frame.clientWidth / 2, spot(first).f - frame.clientHeight / 2);
  frame.addEventListener("focusin", ({ target }) => boxes.includes(target) && choose(target));
  frame.addEventListener("pointerover", ({ target }) => highlight(target.closest(".box")));
  frame.addEventListener("keydown", (event) => {
    if (!event.key.startsWith("Arrow") || event.altKey || event.metaKey || !boxes.includes(event.target)) return;
    event.preventDefault();
    const [next] = neighbours(event.target, event.key);
    next?.focus();
    next?.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}

connect();
// In a large workspace, the diagram of a column arrives after its page.
document.addEventListener("htmx:afterSwap", connect);
