// When a sign-in ends, the page keeps what was typed, and goes on once another tab has signed in.
"use strict";

(() => {
  const { person, console: home } = document.currentScript.dataset;
  const token = document.querySelector("meta[name=form-token]");
  const tabs = new BroadcastChannel("fcd-sign-in");
  const WAIT_FOR_THE_NEXT_PAGE = 600;

  const note = Object.assign(document.createElement("p"), { className: "note warn ended" });
  const link = Object.assign(document.createElement("a"), { href: `${home}sign-in`, target: "_blank" });
  link.textContent = "Sign in again in a new tab";
  note.setAttribute("role", "alert");

  function sayItHasEnded() {
    note.replaceChildren("Your sign-in has ended, so this was not sent. What you typed is still here. ", link, ", and then come back.");
    (document.querySelector("dialog[open]") ?? document.body).append(note);
  }

  // A form's token belongs to one sign-in, so each page passes on the newest.
  tabs.postMessage({ person, token: token.content });
  tabs.addEventListener("message", ({ data }) => {
    if (data.person !== person) return;
    token.content = data.token;
    for (const field of document.querySelectorAll("[name=form_token]")) field.value = data.token;
    note.remove();
  });

  document.addEventListener("htmx:after:request", (event) => {
    if (event.detail.ctx.response.headers.get("x-sign-in") === "ended") sayItHasEnded();
  });

  // No script sees the reply to a plain form. If the page is still here, it asks why.
  document.addEventListener("submit", (event) => {
    if (event.defaultPrevented || !event.target.matches("[method=post]:not([action$=sign-out])")) return;
    document.cookie = `fcd_page_stays=yes; path=${home}; max-age=10; samesite=strict`;
    setTimeout(async () => {
      const reply = await fetch(`${home}account`, { headers: { "hx-request": "true" } }).catch(() => null);
      if (reply?.headers.has("hx-redirect")) sayItHasEnded();
    }, WAIT_FOR_THE_NEXT_PAGE);
  });
})();
