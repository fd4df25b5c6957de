// What the rule editor has beyond `editor.js`: the fields for a new rule, and a trial that goes stale.
"use strict";

(() => {
  const field = document.getElementById("rules");
  const form = field.form;
  const check = form.elements.check;

  function showExample() {
    const { example } = check.selectedOptions[0].dataset;
    Object.assign(form.elements.value, { placeholder: example, disabled: !example });
  }

  field.addEventListener("input", () => {
    document.querySelector("#trial:has(.stats)")?.classList.add("stale");
  });
  check.addEventListener("change", showExample);
  form.querySelector(".new-rule").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("input")) return;
    event.preventDefault();
    form.querySelector("[value=add]").click();
  });

  showExample();
})();
