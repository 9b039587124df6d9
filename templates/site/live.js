"use strict";

// The token comes once, in the address that `giteval serve` prints, and no page holds it.
if (location.hash.startsWith("#token=")) {
  localStorage.setItem("giteval-token", location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}

const queue = document.getElementById("queue");

function say(text) {
  document.getElementById("status").textContent = text;
}

async function send(form, submitter) {
  const response = await fetch(`${document.body.dataset.root}api/${form.dataset.action}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-Giteval-Token": localStorage.getItem("giteval-token") ?? "" },
    body: JSON.stringify(Object.fromEntries(new FormData(form, submitter))),
  });
  if (response.status === 403) throw new Error("Open the address that `giteval serve` printed: it holds the token.");
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.problems.map((problem) => problem.message).join("\n"));
  return reply;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.action) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    const reply = await send(form, event.submitter);
    const outcome = [reply.commit ? `Committed as ${reply.commit.slice(0, 7)}.` : "Saved.", ...reply.notices].join("\n");
    if (!queue) {
      sessionStorage.setItem("giteval-status", outcome);
      location.reload();
      return;
    }
    for (const field of queue.querySelectorAll("[name=run]")) field.value = reply.run;
    const item = form.closest("li");
    (item.nextElementSibling ?? item.previousElementSibling)?.focus();
    item.remove();
    say(outcome);
  } catch (error) {
    say(error.message);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const form = event.target.closest("form[data-action=review]");
  if (form && event.target.name === "reason") {
    if (event.key === "Escape") form.closest("li")?.focus();
    if (event.key === "Enter") {
      // Left alone, Enter would press the first button and so pass an answer that nobody chose to.
      event.preventDefault();
      const chosen = form.querySelector(".chosen");
      if (chosen) form.requestSubmit(chosen);
      else say("Choose Pass or Fail.");
    }
    return;
  }
  const item = queue && (event.target.closest("#queue > li") ?? queue.firstElementChild);
  const verdict = { p: "pass", f: "fail" }[event.key];
  if (item && verdict) {
    for (const button of item.querySelectorAll("button")) button.classList.toggle("chosen", button.value === verdict);
    item.querySelector("[name=reason]").focus();
    event.preventDefault();
  } else if (item) {
    ({ j: item.nextElementSibling, k: item.previousElementSibling })[event.key]?.focus();
  }
});

say(sessionStorage.getItem("giteval-status") ?? "");
sessionStorage.removeItem("giteval-status");
queue?.firstElementChild?.focus({ preventScroll: true });
