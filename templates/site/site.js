"use strict";

// An anchor may be inside a closed attempt or step.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node.tagName === "DETAILS") node.open = true;
  }
  target?.scrollIntoView();
}

// What the pages leave out until it is asked for. In a site, each script under lazy/ adds one value.
const lazyValues = new Map();
const siteScript = document.currentScript.src;

async function loadLazy(key) {
  const inline = document.getElementById(`lazy-${key}`);
  if (inline) return JSON.parse(inline.textContent);
  if (!lazyValues.has(key)) {
    const script = Object.assign(document.createElement("script"), { src: new URL(`../lazy/${key}.js`, siteScript) });
    await new Promise((onload, onerror) => document.head.append(Object.assign(script, { onload, onerror })));
  }
  return lazyValues.get(key);
}

const NOT_LOADED = "could not be loaded. Reload the page, and keep the site's lazy folder with it.";

function copyRepeats() {
  const firsts = new Map([...document.querySelectorAll("[data-first]")].map((first) => [first.dataset.first, first]));
  for (const repeat of document.querySelectorAll("[data-same]")) {
    repeat.append(...firsts.get(repeat.dataset.same).cloneNode(true).childNodes);
    delete repeat.dataset.same;
  }
}

// The long texts that this page shares between its attempts, and with the page of its records.
let pack = [];

function unpack(root) {
  for (const element of root.querySelectorAll("[data-packed]")) {
    const { packed, from, to } = element.dataset;
    if (!(packed in pack)) continue;
    element.prepend(pack[packed].slice(from, to));
    delete element.dataset.packed;
  }
  return root;
}

async function unfold({ target: fold }) {
  const placeholder = fold.open && fold.dataset.lazy && fold.querySelector(":scope > .preview");
  if (!placeholder) return;
  try {
    const value = await loadLazy(fold.dataset.lazy);
    placeholder.replaceWith(value.html ? unpack(document.createRange().createContextualFragment(value.html)) : value.slice(fold.dataset.from));
  } catch {
    placeholder.prepend(`The rest ${NOT_LOADED} `);
  }
}

const searchable = (text) => text.normalize("NFKC").replace(/\s+/g, " ");

// Gives a function from a pattern to the first place in each case that it fits.
async function loadSearch(key) {
  const index = await loadLazy(key);
  const texts = await Promise.all(index.texts.map(async (text) => searchable(text.key ? await loadLazy(text.key) : text)));
  return (pattern) => {
    const matches = texts.map((text) => pattern.exec(text));
    return new Map(index.cases.flatMap(([id, places]) => {
      const [number, place] = places.find(([number]) => matches[number]) ?? [];
      return place ? [[id, { place, match: matches[number] }]] : [];
    }));
  };
}

function excerpt({ place, match: { 0: found, index, input } }) {
  const [start, end] = [Math.max(0, index - 50), index + found.length];
  const line = Object.assign(document.createElement("div"), { className: "found" });
  line.append(
    `${place}: ${start ? "…" : ""}${input.slice(start, index)}`,
    Object.assign(document.createElement("mark"), { textContent: found }),
    input.slice(end, end + 70) + (end + 70 < input.length ? "…" : ""),
  );
  return line;
}

function setUpGrid(form, grid) {
  const rows = [...grid.children].map((element, position) => ({
    element,
    position,
    id: element.querySelector("a").textContent,
    ...JSON.parse(element.dataset.filter),
  }));
  const orders = {
    "": (a, b) => a.position - b.position,
    id: (a, b) => a.id.localeCompare(b.id, undefined, { numeric: true }),
    // A case with nothing decided has no rate, and goes last.
    rate: (a, b) => (a.rate ?? 2) - (b.rate ?? 2) || a.position - b.position,
  };
  const status = document.getElementById("shown");
  let sortedBy = "";
  let search;

  async function apply() {
    let find = () => new Map();
    let caveat = "";
    if (form.elements.q.value.trim()) {
      if (!search) status.textContent = "Searching…";
      search ??= loadSearch(form.dataset.index);
      try {
        find = await search;
      } catch {
        caveat = `, by id alone: the texts ${NOT_LOADED}`;
      }
    }
    // Read only now, since the reader may have typed on.
    const { q, sort, ...chosen } = Object.fromEntries(new FormData(form));
    const phrase = searchable(q).trim();
    const pattern = new RegExp(phrase.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
    const hits = phrase ? find(pattern) : new Map();
    for (const row of rows) {
      const fits = Object.entries(chosen).every(([key, value]) => !value || row[key].includes(value));
      const hit = hits.get(row.id);
      row.element.hidden = !(fits && (hit || pattern.test(searchable(row.id))));
      row.excerpt?.remove();
      if (hit && fits) row.element.append((row.excerpt = excerpt(hit)));
    }
    if ((sort ?? "") !== sortedBy) {
      sortedBy = sort ?? "";
      grid.append(...rows.sort(orders[sortedBy]).map((row) => row.element));
    }
    const shown = rows.filter((row) => !row.element.hidden).length;
    status.textContent = `${shown} of ${rows.length} cases${caveat}`;
  }

  for (const [name, value] of new URLSearchParams(location.search)) {
    const field = form.elements.namedItem(name);
    // What the run does not have matches no case, and must not read as "any".
    if (field?.options && name !== "sort" && ![...field.options].some((option) => option.value === value)) {
      field.add(new Option(`${value} (not in this run)`, value));
    }
    if (field) field.value = value;
    if (field && value) field.parentElement.hidden = false;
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

const linkTo = (href, textContent) => Object.assign(document.createElement("a"), { href, textContent });

// A record's text is its bytes, so what is saved has the hash that names it. One that has a gap cannot be saved.
async function completeRecord(shown) {
  for (const gap of shown.querySelectorAll("[data-packed], [data-lazy]")) {
    const value = gap.dataset.lazy ? await loadLazy(gap.dataset.lazy) : pack[gap.dataset.packed];
    if (value === undefined) return;
    gap.replaceWith(JSON.stringify(value));
  }
  const text = shown.textContent;
  const save = linkTo(URL.createObjectURL(new Blob([text], { type: "application/json" })), "Save");
  shown.previousElementSibling.append(" ", Object.assign(save, { className: "record", download: `${shown.parentElement.id}.json` }));
  shown.replaceChildren();
  for (const [position, part] of text.split(/(@text:[0-9a-f]{16})/).entries()) {
    const target = position % 2 && document.getElementById(part.slice("@text:".length));
    shown.append(target ? linkTo(`#${target.id}`, part) : part);
  }
}

// The pack's script has run by now. What does not load keeps the notice that the style sheet gives it.
async function complete() {
  copyRepeats();
  const key = document.getElementById("pack")?.dataset.key;
  if (key) pack = await loadLazy(key).catch(() => []);
  const records = [...document.querySelectorAll(".copy pre")];
  if (records.length) await Promise.allSettled(records.map(completeRecord));
  else unpack(document);
  // The address says which attempt is meant, where the page would open the first that failed.
  const meant = document.getElementById(location.hash.slice(1))?.closest(".attempt");
  for (const other of meant?.parentElement.querySelectorAll(":scope > .attempt") ?? []) other.open = other.querySelector(":scope details[open] form") !== null;
  reveal();
}

const filters = document.getElementById("filters");
if (filters) setUpGrid(filters, document.getElementById("grid"));
document.addEventListener("toggle", unfold, true);
addEventListener("hashchange", reveal);
addEventListener("DOMContentLoaded", complete);
