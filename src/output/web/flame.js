// Zoom and search for the flame graphs that flame_svg.c draws. Names are only ever read as text.
"use strict";

// As fractions of the width; the same as in flame_svg.c.
const NARROWEST_SHOWN = 0.0002;
const NARROWEST_LABELLED = 0.015;
const HINT = "Click a frame to zoom in.";

// The boxes of one tree, each before those that it calls.
function readBoxes(tree) {
  return Array.from(tree.querySelectorAll(".box"), (element) => ({
    element,
    start: Number(element.dataset.start),
    ns: Number(element.dataset.ns),
    y: Number(element.getAttribute("y")),
    name: element.querySelector("text").textContent.toLowerCase(),
  }));
}

function zoom(boxes, focus) {
  for (const box of boxes) {
    const left = Math.max(0, (box.start - focus.start) / focus.ns);
    const width = Math.min(1, (box.start + box.ns - focus.start) / focus.ns) - left;
    const { classList } = box.element;

    if (classList.toggle("away", width < NARROWEST_SHOWN)) continue;
    classList.toggle("narrow", width < NARROWEST_LABELLED);
    classList.toggle("caller", box.y < focus.y);
    box.element.setAttribute("x", `${100 * left}%`);
    box.element.setAttribute("width", `${100 * width}%`);
  }
}

// Marks the boxes whose names hold `wanted`. Returns their share, counting nested ones once.
function search(boxes, wanted) {
  let matched = 0;
  let end = 0;

  for (const box of boxes) {
    const matches = wanted !== "" && box !== boxes[0] && box.name.includes(wanted);

    if (box.element.classList.toggle("match", matches) && box.start >= end) {
      matched += box.ns;
      end = box.start + box.ns;
    }
  }
  return matched && matched / boxes[0].ns;
}

function animate(flame) {
  const [input, reset, status] = flame.querySelector(".controls").children;
  const trees = Array.from(flame.querySelectorAll(".tree"), (element) => ({
    element,
    boxes: readBoxes(element),
  }));
  let summary = HINT;

  function searchAll() {
    const wanted = input.value.trim().toLowerCase();
    const shares = trees.flatMap(({ element, boxes }) => {
      const share = search(boxes, wanted);

      return share ? `${(100 * share).toFixed(2)}% of ${element.dataset.name}` : [];
    });

    flame.classList.toggle("searching", wanted !== "");
    if (wanted === "") summary = HINT;
    else summary = shares.length ? `Matched ${shares.join(" and ")}.` : "No match.";
    status.textContent = summary;
  }

  function resetZoom() {
    for (const { boxes } of trees) zoom(boxes, boxes[0]);
    reset.disabled = true;
  }

  for (const { element, boxes } of trees) {
    element.addEventListener("click", (event) => {
      const focus = boxes.find((box) => box.element.contains(event.target));

      if (!focus) return;
      zoom(boxes, focus);
      reset.disabled = false;
    });
  }
  flame.addEventListener("mouseover", (event) => {
    const tooltip = event.target.closest(".box")?.querySelector("title").textContent;

    status.textContent = tooltip ? tooltip.split("\n", 2).reverse().join(": ") : summary;
  });
  flame.addEventListener("mouseleave", () => (status.textContent = summary));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") resetZoom();
  });
  input.addEventListener("input", searchAll);
  reset.addEventListener("click", resetZoom);
  searchAll();
}

document.querySelectorAll(".flame").forEach(animate);
