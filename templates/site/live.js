"use strict";

const queue = document.getElementById("queue");
const toast = document.getElementById("status");
const TOKEN = "giteval-token";
const DRAFT = "giteval-draft/";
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
const fieldsOf = (form) => form.querySelectorAll("label > [name]:not([type=radio])");
const isField = (element) => element.matches("input, select, textarea");

function choose(form, verdict) {
  for (const button of form.querySelectorAll("[name=verdict]")) button.classList.toggle("chosen", button.value === verdict);
}

function keepDraft(form) {
  if (!form?.dataset.draft) return;
  const draft = { verdict: chosenIn(form)?.value };
  for (const field of fieldsOf(form)) draft[field.name] = field.type === "checkbox" ? field.checked : field.value;
  // A blind label is often a verdict and no more.
  const isEmpty = !draft.reason && !draft.layer && !draft.answer && !draft.rubric && !(draft.verdict && queue?.contains(form));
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

// Saving

const fieldsToSend = (form, submitter) => Object.fromEntries(new FormData(form, submitter));
const outcomeOf = (reply) => [reply.commit ? `Committed as ${reply.commit.slice(0, 7)}.` : "Saved.", ...reply.notices].join("\n");

async function send(action, fields) {
  const kept = "What you typed is kept.";
  const response = await fetch(`/api/${action}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-Giteval-Token": localStorage.getItem(TOKEN) ?? "" },
    body: JSON.stringify(fields),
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
  const outcome = outcomeOf(reply);
  localStorage.removeItem(DRAFT + form.dataset.draft);
  if (isField(document.activeElement) && !form.contains(document.activeElement)) {
    // A reload would take the field from under someone who has gone on typing.
    form.replaceWith(note("Saved. Reload to see it."));
    celebrate(outcome);
  } else {
    sessionStorage.setItem("giteval-status", outcome);
    const attempt = form.closest(".attempt");
    if (attempt) history.replaceState(null, "", `#${attempt.id}`);
    if (reply.page) location.assign(new URL(`../${reply.page}`, siteScript));
    else location.reload();
  }
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.dataset.action) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.querySelector(".unsaved")?.remove();
  if (queue?.contains(form)) return form.dispatchEvent(new CustomEvent("ruling", { bubbles: true, detail: submitter }));
  setBusy(form, true);
  if (form.dataset.action === "calibrate") say("Asking the judge about each answer. This can take some minutes.");
  send(form.dataset.action, fieldsToSend(form, submitter)).then(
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

// Keys

// Safari ends a composition before its last key arrives, and marks that key with 229.
const isComposing = (event) => event.isComposing || event.keyCode === 229;

function save(form) {
  if (chosenIn(form)) form.requestSubmit(chosenIn(form));
  else say("Choose Pass or Fail.", 4);
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || isComposing(event)) return;
  if (key === "Escape") say("");
  const isReason = target.name === "reason" && target.form.elements.verdict;
  if (key !== "Enter" || !(event.repeat || isReason)) return;
  event.preventDefault();
  if (!event.repeat && !event.shiftKey) save(target.form);
});

document.addEventListener("input", (event) => keepDraft(event.target.form));
for (const moved of ["focusin", "scroll", "resize"]) addEventListener(moved, dodge);
addEventListener("hashchange", takeToken);

takeToken();
// For locked.js. Storage, unlike a cookie, is kept apart by port.
localStorage.setItem("giteval-folder", location.pathname.split("/")[1]);
restoreDrafts();
// A reload shows the next case from its start, or the attempt that was just ruled on.
if (document.querySelector(".gold, .attempt")) history.scrollRestoration = "manual";
celebrate(sessionStorage.getItem("giteval-status") ?? "");
sessionStorage.removeItem("giteval-status");
