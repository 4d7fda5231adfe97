"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];
const filters = document.getElementById("filters");

// With no switch of a group on, that group lets everything through.
function filter() {
  const chosen = new FormData(filters);
  const passes = (item, key) => !chosen.has(key) || chosen.getAll(key).includes(item.dataset[key]);
  const filtering = chosen.has("severity") || chosen.has("kind");
  for (const item of all("[data-severity]")) {
    item.hidden = !(passes(item, "severity") && passes(item, "kind"));
  }
  for (const holder of all("[data-holder]")) {
    holder.hidden = filtering && !holder.querySelector(".finding:not([hidden])");
  }
  const shown = all(".finding:not([hidden])").length;
  filters.querySelector("output").value = filtering ? `${shown} of ${all(".finding").length}` : "";
}

// Brings an element into view, even if it is folded away or filtered out.
function reveal(target, block) {
  if (target.closest("[hidden]")) {
    filters.reset();
    filter();
  }
  for (let at = target; at; at = at.parentElement.closest("details")) at.open = true;
  target.querySelector("summary")?.focus({ preventScroll: true });
  target.scrollIntoView({ block });
}

function step(by) {
  const findings = all(".finding:not([hidden])");
  const at = findings.indexOf(document.activeElement.closest(".finding"));
  const next = findings.at(at < 0 ? Math.min(by, 0) : (at + by) % findings.length);
  if (next) reveal(next, "center");
}

addEventListener("click", ({ target }) => {
  const hash = target.closest("a[href^='#']")?.hash;
  if (hash) reveal(document.getElementById(hash.slice(1)), "start");
});

if (filters) {
  filters.hidden = false;
  filters.addEventListener("change", filter);
  filters.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("keydown", ({ key, altKey, ctrlKey, metaKey }) => {
    const by = { n: 1, p: -1 }[key];
    if (by && !altKey && !ctrlKey && !metaKey) step(by);
  });
}
