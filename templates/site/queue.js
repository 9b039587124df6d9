"use strict";

// The review queue and the blind sample. One card shows at a time, and only the reader changes which.
// live.js has run by now.

const cards = [...queue.children];
const [counter, undoButton, alerts] = ["left", "undo", "unsaved"].map((id) => document.getElementById(id));
const unsavedCards = alerts.appendChild(document.createElement("div"));
const PLACE = `giteval-place${location.pathname}`;
// A letter that follows a command's within this many milliseconds makes a word of it.
const WORD_PAUSE = 1000;
const VERDICTS = { p: "pass", f: "fail" };
const STEPS = { j: 1, k: -1 };

let current;
// The cards that were ruled on, saved or not, in that order.
const ruled = [];
let saving = 0;
let lastSave = Promise.resolve();
// The letter of the last command, and the card and verdict before it, until the next key shows if it began a word.
let opener;

const formOf = (card) => card.querySelector("form");
const draftOf = (card) => DRAFT + formOf(card).dataset.draft;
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
  const done = ruled.length + open.filter((card) => card.isStillRuled).length;
  counter.textContent = `${counter.dataset.left - done} left${saving ? ", saving…" : ""}`;
  const [first, ...more] = open.filter((card) => card.isUnsaved && card !== current);
  const names = `${first?.dataset.name}${more.length ? `, and ${more.length} more` : ""}`;
  unsavedCards.replaceChildren(first ? note(`Not saved: ${names}.`, "Open it", () => show(first)) : "");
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

function failed(card, submitter, error) {
  if (ruled.includes(card)) ruled.splice(ruled.indexOf(card), 1);
  card.isUnsaved = true;
  if (error.unseen) card.latest = undefined;
  refused(formOf(card), submitter, error);
  if (!current) show(card);
}

function rule(form, submitter) {
  const card = form.closest("li");
  if (card !== current) return;
  const fields = fieldsToSend(form, submitter);
  const open = waiting();
  ruled.push(card);
  card.isUnsaved = false;
  inTurn(async () => {
    try {
      // After an undo, it replaces what that left.
      const reply = await send(form.dataset.action, { ...fields, ...card.latest });
      [card.saved, card.latest] = [fields, reply.fields];
      localStorage.removeItem(draftOf(card));
      celebrate(`${fields.verdict === "pass" ? "Passed" : "Failed"} ${card.dataset.name}. ${outcomeOf(reply)}`);
    } catch (error) {
      failed(card, submitter, error);
    }
  });
  show(open[open.indexOf(card) + 1] ?? waiting()[0]);
}

function takeBack(card) {
  const form = formOf(card);
  form.querySelector(".unsaved")?.remove();
  inTurn(async () => {
    if (!card.saved) return;
    try {
      const reply = await send(form.dataset.action, { ...card.saved, ...card.latest, verdict: "undo" });
      celebrate(`Took back your ruling on ${card.dataset.name}. ${outcomeOf(reply)}`);
      [card.saved, card.latest, card.isStillRuled] = [undefined, reply.fields, false];
    } catch (error) {
      card.isStillRuled = true;
      form.append(note(`Not undone, so your ${card.saved.verdict} still holds: ${error.message}`, "Try again", () => takeBack(card)));
      say(`Not undone: ${error.message}`);
    }
  });
}

// The card comes back at once, so that the keys that follow are its own.
function undo() {
  const card = ruled.pop();
  if (!card) return;
  card.hasOldReason = true;
  setVerdict(undefined, card);
  takeBack(card);
  show(card);
}

function setVerdict(verdict, card = current) {
  choose(formOf(card), verdict);
  keepDraft(formOf(card));
}

// What is typed next replaces the reason of a ruling that was undone, and follows any other.
function enterReason() {
  const { reason } = formOf(current).elements;
  reason.focus({ preventScroll: true });
  reason.setSelectionRange(current.hasOldReason ? 0 : reason.value.length, reason.value.length);
  return reason;
}

function beginWord(letters) {
  const reason = enterReason();
  const gap = /\S$/.test(reason.value.slice(0, reason.selectionStart)) ? " " : "";
  reason.setRangeText(gap + letters, reason.selectionStart, reason.selectionEnd, "end");
}

function command(event) {
  event.preventDefault();
  if (event.repeat) return;
  const key = event.key.toLowerCase();
  const before = { key: event.key, at: event.timeStamp, card: current, verdict: chosenIn(formOf(current))?.value };
  if (key in STEPS) step(STEPS[key]);
  else {
    setVerdict(VERDICTS[key]);
    enterReason();
  }
  opener = before;
}

// No word has a capital as its second letter, unless all of it is in capitals.
const startsSentence = ({ key, shiftKey }, first) => shiftKey || (first === first.toLowerCase() && key !== key.toLowerCase());

function onCharacter(event, isInField) {
  const [last, key] = [opener, event.key.toLowerCase()];
  opener = undefined;
  if (last && event.repeat) return (opener = last), event.preventDefault();
  if (key === " ") return last && isInField && !event.target.selectionStart && event.preventDefault();
  const isSentence = last ? startsSentence(event, last.key) : event.shiftKey;
  // No word begins with two of these letters. In the reason, only a change of verdict is a command.
  const isCommand = isInField ? last && key in VERDICTS : key in VERDICTS || key in STEPS;
  if (isCommand && !(isInField ? isSentence : event.shiftKey)) return command(event);
  if (last && !isSentence && event.timeStamp - last.at < WORD_PAUSE) {
    show(last.card);
    setVerdict(last.verdict);
    beginWord(last.key);
    if (!last.verdict) say("That is your reason so far, with no verdict. Choose Pass or Fail.", 5);
  } else if (!isInField || last) beginWord("");
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || isComposing(event) || event.altKey) return;
  const { key, target } = event;
  const isInField = isField(target);
  const isInEmptyReason = isInField && queue.contains(target) && !target.value;
  if (event.ctrlKey || event.metaKey) {
    if (key.toLowerCase() !== "z" || event.shiftKey || (isInField && !isInEmptyReason)) return;
    event.preventDefault();
    return event.repeat || undo();
  }
  if (!current || ["Shift", "CapsLock"].includes(key)) return;
  if (key.length === 1) return onCharacter(event, isInField);
  opener = undefined;
  if (isInEmptyReason && ["Backspace", "Escape"].includes(key) && !event.repeat) setVerdict(undefined);
  if (isInField && key === "Escape") show(current);
  if (key === "Enter" && target.matches("[role=group], body")) save(formOf(current));
});

// A card leaves the queue when someone else rules on it.
function showStrayDrafts() {
  const prefix = DRAFT + queue.dataset.drafts;
  const shown = new Set(cards.map(draftOf));
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(prefix) && !shown.has(key))) {
    const { reason, verdict } = JSON.parse(localStorage[key]);
    const stray = note(`Not saved, and not in this queue (${key.slice(prefix.length)}): ${reason || verdict}`, "Discard", () => {
      localStorage.removeItem(key);
      stray.remove();
    });
    alerts.append(stray);
  }
}

queue.addEventListener("ruling", ({ target, detail }) => rule(target, detail));
queue.addEventListener("input", ({ target }) => (target.closest("li").hasOldReason = false));
undoButton.addEventListener("click", undo);
document.getElementById("previous").addEventListener("click", () => step(-1));
document.getElementById("next").addEventListener("click", () => step(1));
addEventListener("beforeunload", (event) => saving && event.preventDefault());
history.scrollRestoration = "manual";
showStrayDrafts();
for (const card of cards) card.isUnsaved = Boolean(chosenIn(formOf(card)));
show(cards.find((card) => formOf(card).dataset.draft === sessionStorage.getItem(PLACE)) ?? cards[0]);
