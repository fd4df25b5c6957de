// A YAML editor's line numbers, and the server's finding at its line.
"use strict";

(() => {
  const field = document.querySelector(".editor textarea");
  const copy = field.previousElementSibling;
  const form = field.form;

  function copyLines() {
    const lines = field.value.split("\n");
    while (copy.children.length > lines.length) copy.lastChild.remove();
    while (copy.children.length < lines.length) copy.append(document.createElement("li"));
    [...copy.children].forEach((item, index) => {
      if (item.textContent !== lines[index]) item.textContent = lines[index];
    });
    field.scrollTop = 0;
  }

  function clearMark() {
    copy.querySelector(".wrong")?.classList.remove("wrong");
  }

  function markFault() {
    const { line, cause } = document.getElementById("verdict").dataset;
    const item = line && copy.children[Math.min(line, copy.children.length) - 1];
    clearMark();
    field.setAttribute("aria-invalid", Boolean(cause));
    if (item) Object.assign(item, { className: "wrong" }).dataset.cause = cause;
  }

  function goToFault() {
    const item = copy.querySelector(".wrong");
    if (!item) return;
    const before = field.value.split("\n").slice(0, [...copy.children].indexOf(item) + 1);
    field.focus({ preventScroll: true });
    field.selectionStart = field.selectionEnd = before.join("\n").length;
    item.scrollIntoView({ block: "center" });
  }

  field.addEventListener("input", () => {
    copyLines();
    clearMark();
    form.dataset.unsaved = true;
  });
  form.addEventListener("click", (event) => {
    if (!event.target.matches("[data-to-line]")) return;
    event.preventDefault();
    goToFault();
  });
  form.addEventListener("submit", () => (form.dataset.unsaved = false));
  addEventListener("beforeunload", (event) => form.dataset.unsaved === "true" && event.preventDefault());
  document.addEventListener("htmx:after:swap", markFault);

  copyLines();
  markFault();
  goToFault();
})();
