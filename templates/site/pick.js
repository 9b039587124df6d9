"use strict";

// The pages are made in Python, so that their figures are the command line's. This only finds the right one.
function setUpPicker(form) {
  const { before, after } = form.elements;
  const button = form.querySelector("a");
  const [message, command] = form.querySelector("[role=status]").children;
  const built = new Set([...form.parentElement.querySelectorAll("li a")].map((link) => link.getAttribute("href")));
  const address = (from, to) => `pairs/${from.value}/${to.value}.html`.replaceAll("@", "-");

  function update() {
    const isPair = before.value !== after.value;
    button.href = address(before, after);
    button.hidden = !(isPair && ("live" in form.dataset || built.has(address(before, after))));
    command.textContent = isPair ? `giteval compare ${before.value} ${after.value} --html comparison.html` : "";
    if (!isPair) message.textContent = "Pick two different runs.";
    else if (!button.hidden) message.textContent = "As one file:";
    else if (built.has(address(after, before))) message.textContent = "This site has them the other way round. For this way, run:";
    else message.textContent = "This site does not hold that pair. Run:";
  }

  const asked = new URLSearchParams(location.search);
  for (const field of [before, after]) {
    if ([...field.options].some((option) => option.value === asked.get(field.name))) {
      field.value = asked.get(field.name);
      form.parentElement.scrollIntoView({ block: "nearest" });
    }
  }
  form.addEventListener("input", () => {
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
    update();
  });
  // Going back restores the fields, with no input event.
  addEventListener("pageshow", update);
  form.hidden = false;
  update();
}

document.querySelectorAll(".picker").forEach(setUpPicker);

const offered = new Set([...document.querySelectorAll(".picker option")].map((option) => option.value));
const lacking = ["before", "after"].map((name) => new URLSearchParams(location.search).get(name)).filter((run) => run && !offered.has(run));
if (lacking.length) {
  const textContent = `The address asks for a run that is not here: ${lacking.join(", ")}.`;
  document.querySelector("h1").after(Object.assign(document.createElement("p"), { className: "banner cannot_tell", textContent }));
}
