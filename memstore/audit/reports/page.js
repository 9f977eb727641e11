"use strict";
const PAGE = 200;
const byId = (id) => document.getElementById(id);
const findings = JSON.parse(byId("findings").textContent);
let limit = PAGE;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children); // Strings become text, never markup.
  return node;
}

function row(finding) {
  const cell = (...children) => element("td", "", ...children);
  const detail = (...children) => element("div", "detail", ...children);
  return element(
    "tr",
    "",
    cell(element("code", "", finding.source), detail(finding.location)),
    cell(finding.classes.join(", ")),
    cell(element("span", `outcome ${finding.outcome}`, finding.outcome)),
    cell(finding.rules.join(", "), detail(finding.message)),
    cell(finding.remedy, detail(...finding.fix.map((item) => element("code", "fix", item)))),
  );
}

function show() {
  const [wanted, outcome] = [byId("class").value, byId("outcome").value];
  const search = byId("search").value.trim().toLowerCase();
  const matching = findings.filter(
    (f) =>
      (!wanted || f.classes.includes(wanted)) &&
      (!outcome || f.outcome === outcome) &&
      (!search || [f.source, f.location, f.message, ...f.rules].join(" ").toLowerCase().includes(search)),
  );
  document.querySelector("tbody").replaceChildren(...matching.slice(0, limit).map(row));
  byId("count").value = `${matching.length.toLocaleString("en")} of ${findings.length.toLocaleString("en")}`;
  byId("more").hidden = matching.length <= limit;
}

function filter() {
  limit = PAGE;
  show();
}

for (const name of new Set(findings.flatMap((finding) => finding.classes))) byId("class").add(new Option(name));
byId("filters").addEventListener("input", filter);
byId("more").addEventListener("click", () => {
  limit += PAGE;
  show();
});
for (const bar of document.querySelectorAll(".bar")) {
  bar.addEventListener("click", () => {
    byId("class").value = byId("class").value === bar.value ? "" : bar.value;
    filter();
  });
}
show();
