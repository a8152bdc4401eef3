// Redraws the workbench as its sliders move. The server does the sums, so they are the API's.
"use strict";

(() => {
  const form = document.querySelector(".workbench form");
  let drawing = false;

  const address = () => `${location.pathname}?${new URLSearchParams(new FormData(form))}`;

  async function draw(url) {
    const headers = { Accept: "text/html", "X-Refresh": "1" };
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(30000) });
    if (response.redirected) return location.assign(url);
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    page.querySelector("#drawings details").open = document.querySelector("#drawings details").open;
    for (const part of document.querySelectorAll("[data-follows]")) part.replaceWith(page.getElementById(part.id));
  }

  // One request at a time, until the page has caught up with the sliders.
  form.addEventListener("input", async () => {
    if (drawing) return;
    drawing = true;
    let drawn = null;
    try {
      while (drawn !== address()) await draw((drawn = address()));
    } catch {
      drawn = null;
    }
    drawing = false;
    document.getElementById("stale").hidden = drawn !== null;
  });

  // Not on every move, since browsers limit how often the address may change.
  form.addEventListener("change", () => history.replaceState(null, "", address()));
})();
