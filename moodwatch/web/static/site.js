// Every page is complete as the server sends it. This adds charts, live updates and actions.

import { post, toast } from "./api.js";
import { drawCharts } from "./chart.js";
import "./mentions.js";

const REFRESH_MILLISECONDS = 5000;
// A slow answer is asked for less often, so that an open tab cannot keep the server busy.
const REST_FACTOR = 20;
const FOCUSABLE = "a, button, select, [tabindex]";

const regions = [...document.querySelectorAll("[data-live]")];
// As the server sent them. A region that is the same again is left alone, with any list that is open in it.
const shown = regions.map((region) => region.innerHTML);

async function refresh() {
  const reply = await fetch(location.href, { headers: { Accept: "text/html" } });
  if (!reply.ok) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  page.querySelectorAll("[data-live]").forEach((fresh, index) => {
    const region = regions[index];
    if (fresh.innerHTML === shown[index]) return;
    shown[index] = fresh.innerHTML;
    const focused = [...region.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
    region.replaceChildren(...fresh.childNodes);
    region.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
  });
  document.getElementById("indexing").replaceWith(page.getElementById("indexing"));
  drawCharts();
}

async function keepLive() {
  const started = performance.now();
  if (!document.hidden) {
    // Figures that have stopped moving must not look like calm.
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepLive, Math.min(Math.max(REFRESH_MILLISECONDS, REST_FACTOR * (performance.now() - started)), 60_000));
}

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.acknowledge) return;
  try {
    await post(`incidents/${target.dataset.acknowledge}/acknowledge`);
  } catch (error) {
    return toast(`Not acknowledged: ${error.message}`);
  }
  toast("Acknowledged. It pages again only if it rises further.");
  await refresh();
});

// Arrow keys change a closed list at every press, so from the keyboard it is Enter that submits.
let byKeyboard = false;
document.addEventListener("pointerdown", () => (byKeyboard = false));
document.addEventListener("keydown", ({ key, target }) => {
  byKeyboard = key !== "Enter";
  if (key === "Enter" && target.matches("select[data-changed]")) target.form.requestSubmit();
});
document.addEventListener("change", ({ target }) => {
  if (!target.matches("select")) return;
  target.dataset.changed = "";
  if (!byKeyboard) target.form.requestSubmit();
});

// Empty fields would clutter an address that people share.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

if (matchMedia("(max-width: 44rem)").matches) document.querySelector("details.more")?.removeAttribute("open");
drawCharts();
if (regions.length) setTimeout(keepLive, REFRESH_MILLISECONDS);
