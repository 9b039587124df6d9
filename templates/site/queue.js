"use strict";

// The review queue and the blind sample. One card shows at a time, and only the reader changes which.
// live.js has run by now.

const cards = [...queue.children];
const [counter, undoButton, alerts] = ["left", "undo", "unsaved"].map((id) => document.getElementById(id));
const PLACE = `giteval-place${location.pathname}`;
// A letter that follows `p` or `f` within this many milliseconds makes a word of it.
const WORD_PAUSE = 1000;
const VERDICTS = { p: "pass", f: "fail" };
const STEPS = { j: 1, k: -1 };

let current;
// The cards that were ruled on, saved or not, in that order.
const ruled = [];
let saving = 0;
let lastSave = Promise.resolve();
// The `p` or `f` that chose a verdict, until another key follows.
let opener;

const formOf = (card) => card.querySelector("form");
const waiting = () => cards.filter((card) => !ruled.includes(card));

function show(card) {
  opener = undefined;
  current = card;
  for (const other of cards) other.hidden = other !== card;
  if (card) {
    sessionStorage.setItem(PLACE, formOf(card).dataset.draft);
    card.querySelector(".reply").focus({ preventScroll: true });
    // The message that was answered is a conversation's last.
    const last = card.querySelector(".question > .speech:last-of-type");
    if (last) last.parentElement.scrollTop = last.offsetTop;
    scrollTo(0, 0);
  }
  refresh();
}

function refresh() {
  const open = waiting();
  counter.textContent = `${counter.dataset.left - ruled.length} left${saving ? ", saving…" : ""}`;
  undoButton.hidden = !ruled.length;
  undoButton.title = `Undo ${ruled.at(-1)?.dataset.name} (Ctrl+Z)`;
  document.getElementById("previous").disabled = !current || current === open[0];
  document.getElementById("next").disabled = !current || current === open.at(-1);
  document.querySelector(".queue-end").hidden = Boolean(current || saving);
}

function step(by) {
  const open = waiting();
  show(open[open.indexOf(current) + by] ?? current);
}

// Requests go one after another, so the reader never waits and no key is lost.
function inTurn(work) {
  saving += 1;
  lastSave = lastSave.then(work).finally(() => {
    saving -= 1;
    refresh();
  });
}

function putBack(card) {
  if (ruled.includes(card)) ruled.splice(ruled.indexOf(card), 1);
}

function failed(card, submitter, error) {
  putBack(card);
  card.undone = error.unseen ? undefined : card.undone;
  refused(formOf(card), submitter, error);
  if (!current) return show(card);
  card.alert = note(`Not saved: ${card.dataset.name}.`, "Open it", () => show(card));
  alerts.append(card.alert);
}

function rule(form, submitter) {
  const card = form.closest("li");
  if (card !== current) return;
  const fields = fieldsToSend(form, submitter);
  const open = waiting();
  ruled.push(card);
  card.alert?.remove();
  inTurn(async () => {
    try {
      // After an undo, it replaces what that left.
      const reply = await send(form.dataset.action, { ...fields, ...card.undone });
      [card.saved, card.undone] = [{ ...fields, ...reply.fields }, undefined];
      localStorage.removeItem(DRAFT + form.dataset.draft);
      celebrate(`${fields.verdict === "pass" ? "Passed" : "Failed"} ${card.dataset.name}. ${outcomeOf(reply)}`);
    } catch (error) {
      failed(card, submitter, error);
    }
  });
  show(open[open.indexOf(card) + 1] ?? waiting()[0]);
}

// The card comes back at once, so that the keys that follow are its own.
function undo() {
  const card = ruled.pop();
  if (!card) return;
  const form = formOf(card);
  choose(form, undefined);
  inTurn(async () => {
    if (!card.saved) return;
    try {
      const reply = await send(form.dataset.action, { ...card.saved, verdict: "undo" });
      celebrate(`Took back your ruling on ${card.dataset.name}. ${outcomeOf(reply)}`);
      [card.saved, card.undone] = [undefined, reply.fields];
    } catch (error) {
      form.append(note(`Not undone: ${error.message}`));
      say(`Not undone: ${error.message}`);
    }
  });
  show(card);
}

function onKeyBesideTheField(event, form) {
  const key = event.key.toLowerCase();
  if (event.key === "Enter" && event.target.matches("[role=group], body")) return save(form);
  if (key.length > 1 || key === " ") return;
  const isCommand = !event.shiftKey && (key in VERDICTS || key in STEPS);
  if (isCommand) event.preventDefault();
  if (isCommand && event.repeat) return;
  if (isCommand && key in STEPS) return step(STEPS[key]);
  // Any other key begins the reason, and chooses nothing.
  const { reason } = form.elements;
  reason.focus({ preventScroll: true });
  reason.setSelectionRange(reason.value.length, reason.value.length);
  choose(form, isCommand ? VERDICTS[key] : undefined);
  keepDraft(form);
  if (isCommand) opener = { key: event.key, at: event.timeStamp };
}

// No word has a capital as its second letter, unless all of it is in capitals.
const startsSentence = ({ key, shiftKey }) => shiftKey || (opener.key in VERDICTS && key !== key.toLowerCase());

function onKeyAfterOpener(event, form) {
  if (event.repeat) return event.preventDefault();
  if (event.key.length > 1) return (opener = ["Shift", "CapsLock"].includes(event.key) ? opener : undefined);
  if (event.key === " ") {
    if (!form.elements.reason.value) event.preventDefault();
  } else if (!startsSentence(event) && event.timeStamp - opener.at < WORD_PAUSE) {
    form.elements.reason.value += opener.key;
    choose(form, undefined);
    say("That is your reason so far, with no verdict. Choose Pass or Fail.", 5);
  }
  opener = undefined;
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || isComposing(event) || event.altKey) return;
  const isInField = isField(event.target);
  if (event.ctrlKey || event.metaKey) {
    if (event.key.toLowerCase() !== "z" || event.shiftKey || isInField) return;
    event.preventDefault();
    return event.repeat || undo();
  }
  if (!current) return;
  if (!isInField) onKeyBesideTheField(event, formOf(current));
  else if (event.key === "Escape") show(current);
  else if (opener) onKeyAfterOpener(event, formOf(current));
});

// A card leaves the queue when someone else rules on it.
function showStrayDrafts() {
  const prefix = DRAFT + queue.dataset.drafts;
  const shown = new Set(cards.map((card) => DRAFT + formOf(card).dataset.draft));
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(prefix) && !shown.has(key))) {
    const stray = note(`Not saved, and not in this queue (${key.slice(prefix.length)}): ${JSON.parse(localStorage[key]).reason}`, "Discard", () => {
      localStorage.removeItem(key);
      stray.remove();
    });
    alerts.append(stray);
  }
}

queue.addEventListener("ruling", ({ target, detail }) => rule(target, detail));
undoButton.addEventListener("click", undo);
document.getElementById("previous").addEventListener("click", () => step(-1));
document.getElementById("next").addEventListener("click", () => step(1));
addEventListener("beforeunload", (event) => saving && event.preventDefault());
history.scrollRestoration = "manual";
showStrayDrafts();
show(cards.find((card) => formOf(card).dataset.draft === sessionStorage.getItem(PLACE)) ?? cards[0]);
