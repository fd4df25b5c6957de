// What every page does. It runs before the page is drawn, so that the chosen theme never flashes.
"use strict";

// Also for elements that htmx swaps in later. The pages' own scripts use it too.
function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// The control that a key presses, by its `data-key`. The browser's own shortcuts press none.
function buttonFor(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return null;
  return [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
}

(() => {
  const root = document.documentElement;
  if (localStorage.getItem("fcd-theme")) root.dataset.theme = localStorage.getItem("fcd-theme");

  function showProblem(text) {
    const note = Object.assign(document.createElement("p"), { className: "note bad", textContent: text });
    note.setAttribute("role", "alert");
    document.getElementById("messages").replaceChildren(note);
    note.scrollIntoView({ block: "nearest" });
  }

  on("click", "[data-theme-switch]", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    localStorage.setItem("fcd-theme", root.dataset.theme);
    document.dispatchEvent(new Event("themechange"));
  });

  on("click", "[data-toggle]", (button) => {
    button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") !== "true");
  });

  on("click", "[data-copy]", (button) => {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    navigator.clipboard?.writeText(source.textContent).then(() => (button.textContent = "Copied"));
  });

  // Enter would press the form's first button, and not the one beside this field.
  on("keydown", "[data-enter]", (field, event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    document.getElementById(field.dataset.enter).click();
  });

  on("change", ".drop input", (input) => {
    const [file] = input.files;
    input.parentElement.classList.toggle("filled", Boolean(file));
    input.parentElement.querySelector("[data-file-name]").textContent = file?.name ?? "Choose a file";
  });

  on("click", "[data-encoding]", (button) => {
    const field = button.form.elements.encoding;
    field.value = field.dataset.chosen = button.dataset.encoding;
    if (field.closest("[hx-trigger=change]")) field.dispatchEvent(new Event("change", { bubbles: true }));
    else button.form.requestSubmit();
  });

  // An encoding that was chosen for one file would garble the next. It goes before htmx sends that.
  document.addEventListener("change", ({ target }) => {
    const field = target.type === "file" && target.form.elements.encoding;
    if (field && field.value === field.dataset.chosen) field.value = "";
  }, { capture: true });

  // A form asks its question, and is not sent twice by a double click.
  on("submit", "form[method=post]", (form, event) => {
    if (event.defaultPrevented) return;
    const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
    if (form.ariaBusy === "true" || (question && !confirm(question))) return event.preventDefault();
    form.ariaBusy = "true";
    setTimeout(() => (form.ariaBusy = null), 3000); // a download leaves the page as it is
  });

  document.addEventListener("keydown", (event) => {
    const search = document.querySelector("main input[type=search]");
    if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
      event.preventDefault();
      search.focus();
    }
  });

  document.addEventListener("DOMContentLoaded", () => {
    // A page that answers a form would send that form again when it is reloaded.
    const address = document.querySelector("[data-reloads-as]")?.dataset.reloadsAs;
    if (address) history.replaceState(null, "", address);
    (document.querySelector("[aria-invalid=true]") ?? document.querySelector("[data-focus]"))?.focus();
  });

  document.addEventListener("htmx:config:request", (event) => {
    event.detail.ctx.request.headers["x-form-token"] = document.querySelector("meta[name=form-token]").content;
  });

  // An error page is no part of this one: its cause is shown, and the rest stays as it is.
  document.addEventListener("htmx:after:request", (event) => {
    const { response, text } = event.detail.ctx;
    if (response.status < 400) return;
    const cause = new DOMParser().parseFromString(text, "text/html").getElementById("error");
    if (!cause && response.status < 500) return;
    event.preventDefault();
    showProblem(cause?.textContent ?? "FCD does not answer. Try again in a moment.");
  });

  document.addEventListener("htmx:error", (event) => {
    if (event.detail.error?.name === "TypeError") showProblem("FCD cannot be reached. Try again in a moment.");
  });
})();
