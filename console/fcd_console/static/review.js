// The review of unsure pairs: its keys, and the next pair while a reply is awaited.
"use strict";

(() => {
  // Nobody judges a pair in fewer milliseconds, so an earlier press was meant for the one before.
  const TIME_TO_SEE = 350;
  const desk = () => document.getElementById("review");
  const shown = () => document.getElementById("pair")?.dataset.pair;
  let [seen, seenSince] = [shown(), performance.now()];
  let restore = null;

  function noteWhatIsShown() {
    if (shown() !== seen) [seen, seenSince] = [shown(), performance.now()];
  }

  document.addEventListener("keydown", (event) => {
    if (event.target.matches("input")) {
      if (["Enter", "Escape"].includes(event.key) && !event.isComposing) desk().querySelector("h2").focus();
      return;
    }
    const button = buttonFor(event);
    if (!button) return;
    event.preventDefault();
    if (!desk().inert && (!event.repeat || button.matches("a"))) button.click();
  });

  // It comes before htmx, and holds for a click as for a key.
  document.addEventListener("submit", (event) => {
    if (!event.target.closest("#review")) return;
    if (!desk().inert && performance.now() - seenSince >= TIME_TO_SEE) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });

  // The form still names the pair that was decided, so nothing is taken until the reply is here.
  document.addEventListener("htmx:before:request", (event) => {
    const [own, pair, next] = [desk(), document.getElementById("pair"), document.getElementById("next-pair")];
    own.inert = true;
    if (next && "onward" in event.target.dataset) pair.replaceWith(next.content.cloneNode(true));
    noteWhatIsShown();
    seenSince = performance.now();
    restore = () => pair && document.getElementById("pair").replaceWith(pair);
  });

  document.addEventListener("htmx:finally:request", () => {
    if (desk().inert) restore(); // no page has come, so the form's own pair is shown again
    desk().inert = false;
    noteWhatIsShown();
    history.replaceState(null, "", desk().dataset.reloadsAs);
    (document.querySelector("[data-focus]") ?? desk().querySelector("h2"))?.focus();
  });
})();
