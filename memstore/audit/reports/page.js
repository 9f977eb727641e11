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
  const place = cell(
    element("code", "", finding.source),
    detail(finding.location, finding.column ? `, column ${finding.column}` : ""),
    detail(finding.cause),
    detail(finding.fields.length ? `in ${finding.fields.join(", ")}` : ""),
    detail(finding.also),
  );
  if (finding.count > 1) place.firstChild.after(element("b", "times", `${finding.count.toLocaleString("en")} times`));
  if (finding.excerpt) place.append(element("code", "excerpt", finding.excerpt));
  const steps = finding.advice.map((number) =>
    Object.assign(element("a", "number", number), { href: `#do-${number}`, title: byId(`do-${number}`).textContent }),
  );
  const fix = finding.fix.map((item) => element("code", "fix", item));
  return element(
    "tr",
    "",
    cell(element("span", `severity ${finding.severity}`, finding.severity), finding.fails ? "" : detail("does not fail")),
    place,
    cell(finding.classes.join(", ")),
    cell(finding.detector, detail(finding.detector && `confidence ${finding.confidence.toFixed(2)}`)),
    cell(element("span", `outcome ${finding.outcome}`, finding.outcome)),
    cell(...steps, fix.length ? element("details", "", element("summary", "", "fix"), ...fix) : ""),
  );
}

function show() {
  const [severity, wanted, outcome] = ["severity", "class", "outcome"].map((id) => byId(id).value);
  const search = byId("search").value.trim().toLowerCase();
  const matching = findings.filter(
    (f) =>
      (!severity || f.severity === severity) &&
      (!wanted || f.classes.includes(wanted)) &&
      (!outcome || f.outcome === outcome) &&
      (!search || [f.source, f.location, f.detector, f.cause, ...f.rules, ...f.ids].join(" ").toLowerCase().includes(search)),
  );
  document.querySelector("tbody").replaceChildren(...matching.slice(0, limit).map(row));
  byId("count").value = `${matching.length.toLocaleString("en")} of ${findings.length.toLocaleString("en")}`;
  byId("more").hidden = matching.length <= limit;
}

function filter() {
  limit = PAGE;
  show();
}

byId("filters").addEventListener("input", filter);
byId("more").addEventListener("click", () => {
  limit += PAGE;
  show();
});
for (const bar of document.querySelectorAll(".bar")) {
  bar.addEventListener("click", () => {
    const others = ["severity", "outcome", "search"].map(byId);
    const isShown = byId("class").value === bar.value && others.every((other) => !other.value);
    for (const other of others) other.value = ""; // So that the list has as many as the bar says.
    byId("class").value = isShown ? "" : bar.value;
    filter();
  });
}
// After Back, the browser puts the filters' values back without an input event.
for (const event of ["pageshow", "popstate"]) addEventListener(event, () => setTimeout(show));
show();
