// The quarantine page: its keys, its dialogs, and where the focus goes after a decision.
"use strict";

(() => {
  const FIELD = ".cell :is(input, textarea)";
  const BOX = ".case [name=chosen]";
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const chosen = () => all(`${BOX}:checked`);
  const isEdited = (field) => field.value !== field.dataset.stored.replace(/\r\n?/g, "\n");
  let lastField = null;
  let lastBox = null;
  let place = null;

  function refresh() {
    const edited = all(FIELD).filter((field) => field.classList.toggle("edited", isEdited(field))).length;
    const save = document.querySelector("[data-save]");
    if (save) save.textContent = edited ? `Save ${edited} ${edited === 1 ? "fix" : "fixes"}` : "Save fixes";
    const count = chosen().length;
    for (const box of all("[data-choose-all]")) {
      box.checked = count === all(BOX).length;
      box.indeterminate = count > 0 && !box.checked;
    }
    for (const note of all("[data-chosen-note]")) note.textContent = count ? `· ${count} chosen` : "";
  }

  // Of several values that are equally near, the steward must pick one.
  function nearestFor(field) {
    const offers = all(".nearest", field.closest(".cell"));
    return offers.length === 1 ? offers[0].dataset.value : null;
  }

  function fillIn(field) {
    if (!isEdited(field)) field.value = nearestFor(field) ?? field.value;
  }

  function goTo(element) {
    element?.focus();
    if (element?.matches(FIELD)) element.select();
  }

  function move(from, step) {
    const selector = from.matches(BOX) ? BOX : from.closest(".others") ? FIELD : `.cells ${FIELD}`;
    const stops = all(selector).filter((each) => each.offsetParent);
    const next = stops[stops.indexOf(from) + step];
    goTo(next);
    return next;
  }

  function openDialog(dialog) {
    const count = chosen().length;
    const own = dialog.querySelector("[name=scope][value=chosen]");
    if (own) {
      own.disabled = !count;
      own.form.querySelector("[value=all]").required = true;
      own.nextElementSibling.textContent = count ? `The ${count === 1 ? "chosen one" : `${count} chosen`}` : "None is chosen";
      own.checked = count > 0;
    }
    if (dialog.id === "set" && lastField?.isConnected) {
      const { term, only, where, value } = dialog.querySelector("form").elements;
      term.value = lastField.dataset.term;
      where.value = lastField.dataset.stored;
      const isEmpty = !where.value.trim() && !("masked" in lastField.dataset);
      only.value = isEmpty ? "empty" : lastField.closest(".failing, .doubtful") ? "failing" : "";
      value.value = isEdited(lastField) ? lastField.value : (nearestFor(lastField) ?? "");
    }
    dialog.querySelector(".preview").replaceChildren();
    dialog.showModal();
    const first = count || !own ? dialog.querySelector(".field input, button") : null;
    first?.focus();
  }

  function settle() {
    refresh();
    const problem = document.querySelector("[data-focus]");
    if (problem || !place) return (problem ?? document.getElementById("outcome"))?.focus();
    const row = place.rows.map((id) => document.getElementById(id)).find(Boolean) ?? all(".case").at(0);
    const field = place.wasInField ? row?.querySelector(FIELD) : null;
    goTo(field ?? row?.querySelector(`${BOX}:not([hidden])`) ?? document.getElementById("outcome"));
  }

  on("input", FIELD, refresh);
  on("focusin", FIELD, (field) => (lastField = field));
  on("click", "[data-opens]", (button) => {
    const dialog = document.getElementById(button.dataset.opens);
    if (button.dataset.decision) dialog.querySelector("[name=decision]").value = button.dataset.decision;
    openDialog(dialog);
    if (button.dataset.decision) dialog.querySelector("form").requestSubmit();
  });
  // A preview holds only for the form as it was sent. A reason changes nothing of it.
  on("input", "[data-previews] :not([name=reason])", (field, event) => {
    if (field === event.target) field.form.querySelector(".preview").replaceChildren();
  });
  on("click", "[data-mends]", (button) => {
    const dialog = document.getElementById("mend");
    const [row, form] = [button.closest(".value-group"), dialog.querySelector("form")];
    form.reset();
    for (const name of ["group", "term"]) form.elements[name].value = row.dataset[name];
    form.elements.value.value = button.dataset.value ?? "";
    form.querySelector("[data-what]").replaceWith(row.querySelector("[data-what]").cloneNode(true));
    openDialog(dialog);
    if ("value" in button.dataset) form.requestSubmit();
  });
  on("change", "[name=always]", (box) => box.form.elements.value.value && box.form.requestSubmit());
  on("click", "[data-closes]", (button) => button.closest("dialog").close());

  on("change", "[data-choose-all]", (box) => {
    for (const each of all(BOX)) each.checked = box.checked;
    refresh();
  });

  on("click", BOX, (box, event) => {
    const boxes = all(BOX);
    const ends = [boxes.indexOf(lastBox), boxes.indexOf(box)].sort((a, b) => a - b);
    if (event.shiftKey && ends[0] >= 0) boxes.slice(ends[0], ends[1] + 1).forEach((each) => (each.checked = box.checked));
    lastBox = box;
    refresh();
  });

  on("click", "[data-fill]", () => {
    const rows = chosen().length ? chosen().map((box) => box.closest(".case")) : all(".case");
    rows.flatMap((row) => all(FIELD, row)).forEach(fillIn);
    refresh();
    document.querySelector("[data-save]").focus();
  });

  on("keydown", FIELD, (field, event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      fillIn(field);
      move(field, 1);
    } else if (event.key === "Escape") {
      if (isEdited(field)) field.value = field.dataset.stored;
      else field.closest(".case").querySelector(BOX).focus();
    } else if (!field.matches("input")) return;
    else if (step) move(field, step);
    else if (event.key === "Enter" && !all(FIELD).some(isEdited)) move(field, 1);
    else return;
    event.preventDefault();
    refresh();
  });

  on("keydown", BOX, (box, event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const button = buttonFor(event);
    if (step) {
      const next = move(box, step);
      if (event.shiftKey && next) box.checked = next.checked = true;
    } else if (button) {
      box.checked ||= !chosen().length;
      button.click();
    } else if (event.key === "ArrowRight") goTo(box.closest(".case").querySelector(FIELD));
    else return;
    event.preventDefault();
    refresh();
  });

  // The reply replaces the page's content, so nothing may be typed while it is awaited.
  document.addEventListener("htmx:before:request", (event) => {
    const desk = document.getElementById("cases");
    if (event.target.matches("[data-previews]")) return event.target.toggleAttribute("inert", true);
    event.target.closest("dialog")?.close();
    if (event.detail.ctx.request.method !== "POST" || !desk) {
      const losesEdits = event.target.matches(".filters") && all(FIELD).some(isEdited);
      if (losesEdits && !confirm("Leave the fixes that you have typed unsaved?")) event.preventDefault();
      return;
    }
    const rows = all(".case");
    const concerned = event.target === desk ? document.querySelector(".edited") : chosen().at(0);
    const from = (document.activeElement.closest(".case") ?? concerned?.closest(".case")) || rows[0];
    place = { rows: rows.slice(rows.indexOf(from)).map((row) => row.id), wasInField: event.target === desk };
    desk.inert = true;
  });

  document.addEventListener("htmx:finally:request", (event) => {
    if (event.detail.ctx.request.method !== "POST") return refresh();
    if (event.target.matches?.("[data-previews]")) {
      event.target.inert = false;
      return event.target.querySelector("[data-confirms], [data-preview]").focus();
    }
    const desk = document.getElementById("cases");
    if (desk) desk.inert = false;
    settle();
    place = null;
  });

  addEventListener("beforeunload", (event) => {
    if (all(FIELD).some(isEdited)) event.preventDefault();
  });

  settle();
})();
