"use strict";

const queue = document.getElementById("queue");
const toast = document.getElementById("status");
const TOKEN = "giteval-token";
const DRAFT = "giteval-draft/";
const PLACE = `giteval-place${location.pathname}`;
// Keys that follow one another within this many milliseconds are someone typing.
const TYPING_PAUSE = 700;
// In pixels: room under a field for what is said of it.
const CLEARANCE = 100;

// The token comes once, in the address that `giteval serve` prints, and no page holds it.
function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  localStorage.setItem(TOKEN, location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname + location.search);
  say("");
}

// The toast

let clearing;

function say(text, seconds) {
  clearTimeout(clearing);
  toast.textContent = text;
  if (seconds) clearing = setTimeout(say, 1000 * seconds, "");
  dodge();
}

function celebrate(text) {
  say(text, 3 + text.length / 20);
}

function dodge() {
  toast.classList.remove("above");
  const field = document.activeElement.closest("input, select, textarea, button")?.getBoundingClientRect();
  if (field && toast.textContent) toast.classList.toggle("above", field.bottom + CLEARANCE > toast.getBoundingClientRect().top);
}

// Drafts: what was typed and not saved outlives the page and the server.

const chosenIn = (form) => form.querySelector(".chosen");
const fieldsOf = (form) => form.querySelectorAll("label > [name]");
const isField = (element) => element.matches("input, select, textarea");

function choose(form, verdict) {
  for (const button of form.querySelectorAll("[name=verdict]")) button.classList.toggle("chosen", button.value === verdict);
}

function keepDraft(form) {
  if (!form?.dataset.draft) return;
  const draft = { verdict: chosenIn(form)?.value };
  for (const field of fieldsOf(form)) draft[field.name] = field.type === "checkbox" ? field.checked : field.value;
  const isEmpty = !draft.reason && !draft.layer && !draft.answer && !draft.rubric;
  if (isEmpty) localStorage.removeItem(DRAFT + form.dataset.draft);
  else localStorage.setItem(DRAFT + form.dataset.draft, JSON.stringify(draft));
}

function restoreDrafts() {
  for (const form of document.querySelectorAll("form[data-draft]")) {
    const draft = JSON.parse(localStorage.getItem(DRAFT + form.dataset.draft));
    if (!draft) continue;
    for (const field of fieldsOf(form)) field[field.type === "checkbox" ? "checked" : "value"] = draft[field.name] ?? "";
    choose(form, draft.verdict);
    for (let fold = form.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  }
}

function note(text, label, act) {
  const paragraph = Object.assign(document.createElement("p"), { className: "unsaved", textContent: `${text} ` });
  if (act) paragraph.append(Object.assign(document.createElement("button"), { type: "button", textContent: label, onclick: act }));
  return paragraph;
}

// A card leaves the queue when someone else rules on it.
function showStrayDrafts() {
  const prefix = DRAFT + queue.dataset.drafts;
  const shown = new Set([...queue.querySelectorAll("form")].map((form) => DRAFT + form.dataset.draft));
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(prefix) && !shown.has(key))) {
    const stray = note(`Not saved, and not in this queue (${key.slice(prefix.length)}): ${JSON.parse(localStorage[key]).reason}`, "Discard", () => {
      localStorage.removeItem(key);
      stray.remove();
    });
    queue.before(stray);
  }
}

// Saving

async function send(form, submitter) {
  const kept = "What you typed is kept.";
  const response = await fetch(`/api/${form.dataset.action}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-Giteval-Token": localStorage.getItem(TOKEN) ?? "" },
    body: JSON.stringify(Object.fromEntries(new FormData(form, submitter))),
  }).catch(() => {
    throw new Error(`The server has stopped. Run \`giteval serve\` again, open the address that it prints, and come back. ${kept}`);
  });
  if (response.status === 403) {
    const cause = localStorage.getItem(TOKEN) ? "The server has restarted" : "This browser has no token yet";
    throw new Error(`${cause}. Open the address that \`giteval serve\` printed last, and come back. ${kept}`);
  }
  if (!response.ok && response.status !== 409) throw new Error(`The server failed (${response.status}); see its terminal. ${kept}`);
  const reply = await response.json();
  if (response.ok) return reply;
  throw Object.assign(new Error(reply.problems.map((problem) => problem.message).join("\n")), { unseen: reply.unseen });
}

function setBusy(form, isBusy) {
  form.ariaBusy = isBusy ? "true" : null;
  for (const field of fieldsOf(form)) field.readOnly = isBusy;
}

function refused(form, submitter, error) {
  const overrule = () => {
    for (const [name, value] of Object.entries(error.unseen)) form.elements[name].value = value;
    form.requestSubmit(chosenIn(form) ?? submitter);
  };
  form.append(note(`Not saved: ${error.message}`, "Save mine instead", error.unseen && overrule));
  if (form.contains(document.activeElement)) form.scrollIntoView({ block: "nearest" });
  say(`Not saved: ${error.message}`);
}

function saved(form, reply) {
  const outcome = [reply.commit ? `Committed as ${reply.commit.slice(0, 7)}.` : "Saved.", ...reply.notices].join("\n");
  localStorage.removeItem(DRAFT + form.dataset.draft);
  if (queue?.contains(form)) {
    removeCard(form.closest("li"));
    celebrate(outcome);
  } else if (isField(document.activeElement) && !form.contains(document.activeElement)) {
    // A reload would take the field from under someone who has gone on typing.
    form.replaceWith(note("Saved. Reload to see it."));
    celebrate(outcome);
  } else {
    sessionStorage.setItem("giteval-status", outcome);
    location.reload();
  }
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.dataset.action) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.querySelector(".unsaved")?.remove();
  setBusy(form, true);
  send(form, submitter).then(
    (reply) => saved(form, reply),
    (error) => {
      setBusy(form, false);
      refused(form, submitter, error);
    },
  );
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("form[data-action] button");
  if (!button) return;
  // By the second click of two, the next card may lie under the pointer.
  if (event.detail > 1 || button.form?.ariaBusy) return event.preventDefault();
  if (button.name !== "verdict") return;
  choose(button.form, button.value);
  keepDraft(button.form);
});

// The queue

function isInView(card) {
  const box = card.getBoundingClientRect();
  return Math.min(box.bottom, innerHeight) - Math.max(box.top, 0) >= Math.min(box.height / 2, innerHeight / 3);
}

function cardInView() {
  const cards = [...queue.children];
  const focused = document.activeElement.closest("#queue > li");
  if (focused && isInView(focused)) return focused;
  return cards.find(isInView) ?? cards.find((card) => card.getBoundingClientRect().bottom > 0);
}

function goTo(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
  if (card?.getBoundingClientRect().top < 0) card.scrollIntoView();
}

function removeCard(card) {
  const focused = document.activeElement;
  const next = card.nextElementSibling ?? card.previousElementSibling;
  const hasLeft = focused !== document.body && !card.contains(focused);
  const top = focused.getBoundingClientRect().top;
  card.remove();
  if (hasLeft) scrollBy(0, focused.getBoundingClientRect().top - top);
  else goTo(next);
}

let typedAt = -Infinity;
// The `p` or `f` that opened a reason, until it is let go.
let openedBy;

function onQueueKey(event) {
  if (event.key.length > 1) return;
  const card = cardInView();
  const form = card?.querySelector("form");
  const verdict = !form?.ariaBusy && { p: "pass", f: "fail" }[event.key];
  const step = { j: "nextElementSibling", k: "previousElementSibling" }[event.key];
  // Words that are typed beside a field, or past the end of a save, hold these letters too.
  if (event.timeStamp - typedAt < TYPING_PAUSE || !(verdict || step || event.key === " " || event.shiftKey)) {
    typedAt = event.timeStamp;
  } else if (card && step && !event.shiftKey) {
    goTo(card[step] ?? card);
  } else if (card && verdict && !event.shiftKey && !event.repeat) {
    event.preventDefault();
    openedBy = event.key;
    choose(form, verdict);
    keepDraft(form);
    form.elements.reason.focus();
  }
}

function onReasonKey(event, form) {
  if (event.key === "Escape") form.closest("#queue > li")?.focus({ preventScroll: true });
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  if (chosenIn(form)) form.requestSubmit(chosenIn(form));
  else say("Choose Pass or Fail.", 4);
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  // Safari ends a composition before its last key arrives, and marks that key with 229.
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.keyCode === 229) return;
  if (event.repeat && (key === "Enter" || key === openedBy)) return event.preventDefault();
  if (key === "Escape") say("");
  if (target.name === "reason" && target.form.elements.verdict) onReasonKey(event, target.form);
  if (queue && (!isField(target) || target.readOnly)) onQueueKey(event);
});

function setUpQueue() {
  const placeOf = (card) => card.querySelector("form").dataset.draft;
  queue.addEventListener("focusin", (event) => sessionStorage.setItem(PLACE, placeOf(event.target.closest("#queue > li"))));
  addEventListener("scroll", () => {
    const focused = document.activeElement;
    if (focused === document.body || focused.parentElement === queue) cardInView()?.focus({ preventScroll: true });
  });
  // The browser would scroll back to where a card was, and others may have left the queue since.
  history.scrollRestoration = "manual";
  showStrayDrafts();
  const card = [...queue.children].find((card) => placeOf(card) === sessionStorage.getItem(PLACE));
  if (card?.previousElementSibling) card.scrollIntoView();
  (card ?? queue.firstElementChild)?.focus({ preventScroll: true });
}

document.addEventListener("keyup", () => (openedBy = undefined));
document.addEventListener("input", (event) => keepDraft(event.target.form));
for (const moved of ["focusin", "scroll", "resize"]) addEventListener(moved, dodge);
addEventListener("hashchange", takeToken);

takeToken();
// For locked.js. Storage, unlike a cookie, is kept apart by port.
localStorage.setItem("giteval-folder", location.pathname.split("/")[1]);
restoreDrafts();
if (queue) setUpQueue();
// A reload shows the next case, which is read from its start.
if (document.querySelector(".gold")) history.scrollRestoration = "manual";
celebrate(sessionStorage.getItem("giteval-status") ?? "");
sessionStorage.removeItem("giteval-status");
