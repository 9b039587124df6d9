"use strict";

// An anchor may be inside a closed attempt or step.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node.tagName === "DETAILS") node.open = true;
  }
  target?.scrollIntoView();
}

function setUpGrid(form, grid) {
  const rows = [...grid.children].map((element, position) => ({
    element,
    position,
    id: element.querySelector("a").textContent,
    text: element.firstElementChild.textContent.toLowerCase(),
    ...JSON.parse(element.dataset.filter),
  }));
  const orders = {
    "": (a, b) => a.position - b.position,
    id: (a, b) => a.id.localeCompare(b.id, undefined, { numeric: true }),
    rate: (a, b) => a.rate - b.rate || a.position - b.position,
  };
  let sortedBy = "";

  function apply() {
    const { q, sort, ...chosen } = Object.fromEntries(new FormData(form));
    for (const row of rows) {
      const fits = Object.entries(chosen).every(([key, value]) => !value || row[key].includes(value));
      row.element.hidden = !(fits && row.text.includes(q.toLowerCase()));
    }
    if ((sort ?? "") !== sortedBy) {
      sortedBy = sort ?? "";
      grid.append(...rows.sort(orders[sortedBy]).map((row) => row.element));
    }
    const shown = rows.filter((row) => !row.element.hidden).length;
    document.getElementById("shown").textContent = `${shown} of ${rows.length} cases`;
  }

  for (const [name, value] of new URLSearchParams(location.search)) {
    const field = form.elements.namedItem(name);
    if (field) field.value = value;
  }
  form.addEventListener("input", () => {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
    history.replaceState(null, "", query ? `?${query}` : location.pathname);
    apply();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  apply();

  // Tab stops once at each case, and the arrows reach its attempts.
  grid.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!move || event.altKey || event.metaKey) return;
    const visible = [...grid.children].filter((row) => !row.hidden);
    const row = event.target.closest("li");
    const column = [...row.querySelectorAll("a")].indexOf(event.target) + move[1];
    const links = visible[visible.indexOf(row) + move[0]]?.querySelectorAll("a") ?? [];
    links[Math.min(Math.max(column, 0), links.length - 1)]?.focus();
    event.preventDefault();
  });
}

const filters = document.getElementById("filters");
if (filters) setUpGrid(filters, document.getElementById("grid"));
addEventListener("hashchange", reveal);
reveal();
