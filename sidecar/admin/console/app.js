// Pages, polling and the header.

import { isUnlocked, read, setToken, unlock } from "./api.js";
import { showAudit } from "./audit.js";
import { $, h, render } from "./dom.js";
import { showEvents } from "./events.js";
import { short } from "./format.js";
import { showHealth } from "./health.js";
import { showOverview } from "./overview.js";
import { offerPlaces, showParked } from "./parked.js";

const POLL_MS = 2000;
const HISTORY_MS = 5000;
const THEME = "aftercommit.theme";
const UNREACHABLE = { health: "unknown", summary: "This sidecar does not answer", problems: [] };

let page = "overview";
let status = null;
let known = null;
let samples = [];
let sampledAt = -Infinity;

const pages = {
  overview: () => showOverview(known, samples, known !== status),
  events: showEvents,
  parked: showParked,
  audit: showAudit,
};

function showHeader() {
  const parked = known.subscriptions.reduce((sum, s) => sum + s.waiting + s.held + s.dead, known.parked.events);
  $("#source").textContent = known.source ?? "";
  $("#parked-count").textContent = short(parked);
  $("#parked-count").hidden = !parked;
  render($("#topics"), known.topics.map((topic) => h("option", { value: topic.name })));
  offerPlaces(known.subscriptions);
}

async function refresh() {
  const wantsHistory = page === "overview" && performance.now() - sampledAt > HISTORY_MS;
  const [fresh, history] = await Promise.all([
    read("statusz").catch(() => UNREACHABLE),
    wantsHistory && read("statusz/history").catch(() => null),
  ]);
  if (Array.isArray(history)) [samples, sampledAt] = [history, performance.now()];
  status = fresh.health ? fresh : UNREACHABLE;
  if (status.at) {
    known = status;
    showHeader();
  }
  showHealth(status, page === "overview");
  if (page !== "events") await pages[page]();
}

async function poll() {
  try {
    if (!document.hidden || !status) await refresh();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

function navigate() {
  // A link can carry the token, in the part of the address that is never sent.
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    history.replaceState(null, "", `#${page}`);
    setToken(token);
  }
  page = Object.hasOwn(pages, location.hash.slice(1)) ? location.hash.slice(1) : "overview";
  for (const name of Object.keys(pages)) {
    $(`#${name}`).hidden = name !== page;
    $(`nav a[href="#${name}"]`).ariaCurrent = name === page ? "page" : null;
  }
  scrollTo(0, 0);
  if (status) showHealth(status, page === "overview");
  pages[page]();
}

function showLock() {
  $("#lock").textContent = isUnlocked() ? "Lock" : "Unlock";
  // Locking takes what was shown off the hidden pages too.
  for (const [name, show] of Object.entries(pages)) if (name === page || !isUnlocked()) show();
}

const darkness = matchMedia("(prefers-color-scheme: dark)");

function showTheme() {
  const theme = localStorage.getItem(THEME) ?? (darkness.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  $("#theme").textContent = theme === "dark" ? "Light" : "Dark";
  $("#theme").ariaLabel = `${$("#theme").textContent} theme`;
}

$("#theme").onclick = () => {
  const dark = document.documentElement.dataset.theme !== "dark";
  if (dark === darkness.matches) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, dark ? "dark" : "light");
  showTheme();
};
$("#lock").onclick = () => (isUnlocked() ? setToken(null) : unlock());
darkness.onchange = showTheme;
addEventListener("hashchange", navigate);
addEventListener("lockchange", showLock);
addEventListener("acted", refresh);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, select, dialog")) return;
  event.preventDefault();
  history.pushState(null, "", "#events");
  navigate();
  $("#search").text.focus();
});

showTheme();
showLock();
navigate();
poll();
