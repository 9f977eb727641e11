// Shortcuts and select-all. The page works without this file. No key decides anything: it moves the focus.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const boxes = all('.work input[name="item"]');
const selectAll = document.getElementById("select-all");
const offer = document.querySelector('.work input[name="offer"]');
const help = document.getElementById("keys");

function countSelected() {
  const selected = boxes.filter((box) => box.checked).length;
  selectAll.checked = selected === boxes.length;
  selectAll.indeterminate = selected > 0 && selected < boxes.length;
  document.getElementById("selected").textContent = offer?.checked ? "" : `${selected} selected`;
}

function tickAll(checked) {
  for (const box of boxes) box.checked = checked;
  if (offer && !checked) offer.checked = false;
  countSelected();
}

if (help) help.hidden = false;
if (selectAll) {
  selectAll.parentElement.hidden = false;
  selectAll.addEventListener("change", () => tickAll(selectAll.checked));
  offer?.addEventListener("change", () => tickAll(true));
  for (const box of boxes) {
    box.addEventListener("change", () => {
      if (offer && !box.checked) offer.checked = false;
      countSelected();
    });
  }
  countSelected();
}

// Ask for a false alarm's reason and class before the form is sent.
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const needed = button && "needsReason" in button.dataset ? button.closest(".actions") : null;
  for (const field of all(".reason, .joined select")) field.required = Boolean(needed?.contains(field));
});

// A browser may keep the page as it stands, for its Back button.
addEventListener("pagehide", () => all(".revealed").forEach((shown) => shown.remove()));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const item = target.closest(".item");
  if (event.ctrlKey || event.metaKey || event.altKey || !help) return;
  if (target.matches("textarea, select, input:not([type=checkbox])")) {
    if (key === "Escape") (item ?? document.querySelector("main")).focus();
    return;
  }
  const items = all(".item");
  const scope = item ?? (boxes.length ? null : document);
  const focus = (element) => element?.focus();
  const shortcuts = {
    j: () => focus(items[items.indexOf(item) + 1]),
    k: () => focus(items[items.indexOf(item) - 1]),
    x: () => item?.querySelector('input[name="item"]')?.click(),
    "*": () => selectAll?.click(),
    m: () => offer?.click(),
    w: () => focus(item?.querySelector(".reason")),
    b: () => focus(document.querySelector("#bulk .reason")),
    "/": () => {
      const filter = document.querySelector(".filters input:not([type=hidden]), .facets a");
      filter?.closest("details")?.setAttribute("open", "");
      focus(filter);
    },
    "?": () => {
      help.open = !help.open;
      help.firstElementChild.focus();
    },
  };
  for (const letter of "arfs") shortcuts[letter] = () => focus(scope?.querySelector(`[data-key=${letter}]`));
  if (key === "Enter" && target === item) item.querySelector("header a")?.click();
  if (Object.hasOwn(shortcuts, key)) {
    event.preventDefault();
    shortcuts[key]();
  }
});
