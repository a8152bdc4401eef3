// The pages work without this. It adds refreshing, the theme switch and a few comforts.
"use strict";

const root = document.documentElement;
const EDITED = new WeakSet();

// Storage can be forbidden or full, and then a theme or a draft lasts only for the page.
function withStorage(work) {
  try {
    work();
  } catch {}
}

withStorage(() => (root.dataset.theme = localStorage.getItem("trodden-theme") ?? ""));

function switchTheme() {
  const theme = root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = theme === "dark" ? "light" : "dark";
  withStorage(() => localStorage.setItem("trodden-theme", root.dataset.theme));
}

async function copy(button) {
  const text = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(text);
    button.textContent = "Selected";
  }
}

// Sending a form leaves the page, and with it whatever was typed there. So that is noted for this tab.
function saveDrafts(sent) {
  const drafts = [...document.querySelectorAll("form.form[method=post]")]
    .filter((form) => form === sent || EDITED.has(form))
    .map((form) => ({ action: form.getAttribute("action"), fields: [...new FormData(form)], taken: form === sent }));
  sessionStorage.setItem("trodden-drafts", JSON.stringify(drafts));
}

// A form that led to the sign-in or an error was not taken, and waits for its page with the others.
function restoreDrafts() {
  const drafts = JSON.parse(sessionStorage.getItem("trodden-drafts") ?? "[]");
  const detour = document.querySelector("#error, [type=password]");
  sessionStorage.setItem("trodden-drafts", JSON.stringify(detour ? drafts.map((draft) => ({ ...draft, taken: false })) : []));
  for (const { action, fields, taken } of drafts) {
    const form = document.querySelector(`form.form[method=post][action="${CSS.escape(action)}"]`);
    if (taken || !form) continue;
    for (const [name, value] of fields) {
      const control = form.elements.namedItem(name);
      // Tokens, and what a review showed, are the new page's. What a setting was belongs with its text.
      if (!control || (control.type === "hidden" && !name.startsWith("was."))) continue;
      control.value = value;
      control.dispatchEvent?.(new Event("input", { bubbles: true }));
    }
    const note = { className: "alert accent", textContent: "What you typed is kept below, and is not saved yet." };
    form.prepend(Object.assign(document.createElement("p"), note));
  }
}

function showFault() {
  const control = document.querySelector("[aria-invalid]");
  control?.closest("details")?.setAttribute("open", "");
  control?.focus();
  control?.parentElement.scrollIntoView({ block: "center" });
}

// What tells an element from its siblings: its id, or the form that it holds.
function keyOf(node) {
  if (!(node instanceof Element)) return null;
  const form = node instanceof HTMLFormElement ? node : node.querySelector("form");
  return node.getAttribute("id") ?? (form && `${node.nodeName} ${form.getAttribute("action")}`);
}

// Changes only what differs, so that focus, scrolling, open details and forms in use all stay.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) return void (old.nodeValue = fresh.nodeValue);
  if (old instanceof HTMLFormElement && (EDITED.has(old) || old.contains(document.activeElement))) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

function patchChildren(old, fresh) {
  const keyed = Map.groupBy(old.children, keyOf);
  const wanted = new Set([...fresh.children].map(keyOf));
  for (const [key, children] of keyed) if (key !== null && !wanted.has(key)) children.forEach(drop);
  let place = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const key = keyOf(child);
    let match = key === null ? place : keyed.get(key)?.shift();
    if (match && (match.nodeName !== child.nodeName || keyOf(match) !== key)) match = null;
    // Moving an element would take its focus, so what lies in the way goes instead.
    while (match && place && place !== match && keyOf(place) === null) place = drop(place);
    if (match && match === place) place = place.nextSibling;
    else old.insertBefore(match ?? child, place);
    if (match) patch(match, child);
  }
  while (place) place = drop(place);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function keepFresh(main, button) {
  let paused = false;
  let busy = false;

  function show(state) {
    if (button.textContent !== state) button.textContent = button.dataset.state = state;
  }

  async function refresh() {
    if (paused || busy || document.hidden) return;
    busy = true;
    try {
      const headers = { Accept: "text/html", "X-Refresh": "1" };
      const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(30000) });
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const fresh = page.getElementById("main");
      const typing = [...document.forms].some((form) => EDITED.has(form));
      if (paused) return;
      if (response.redirected) return typing ? show("Signed out") : location.reload();
      if (!fresh || (!response.ok && (typing || response.status >= 500))) return show("Stale");
      const focused = document.activeElement;
      patchChildren(main, fresh);
      // A row that has moved has lost it.
      focused.focus({ preventScroll: true });
      document.title = page.title;
      show("Live");
    } catch {
      show("Offline");
    } finally {
      busy = false;
    }
  }

  button.addEventListener("click", () => {
    paused = !paused;
    show(paused ? "Paused" : "Live");
    refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  setInterval(refresh, main.dataset.refresh * 1000);
}

document.addEventListener("input", ({ target }) => {
  if (target.form) EDITED.add(target.form);
  if (target.matches(".slider input")) target.nextElementSibling.value = target.value;
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("#theme")) switchTheme();
  if (target.matches("[data-copy]")) copy(target);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  const question = form.getAttribute("data-confirm");
  if (question && !confirm(question)) return event.preventDefault();
  form.setAttribute("aria-busy", "true");
  if (form.matches('[action="/sign-out"]')) withStorage(() => sessionStorage.clear());
  else if (!form.querySelector("[type=password]")) withStorage(() => saveDrafts(form));
});

// The Back button can bring a page back as it was left.
addEventListener("pageshow", () => document.querySelector("form[aria-busy]")?.removeAttribute("aria-busy"));

document.addEventListener("DOMContentLoaded", () => {
  const main = document.getElementById("main");
  if (main.dataset.refresh) keepFresh(main, document.getElementById("live"));
  withStorage(restoreDrafts);
  showFault();
});
