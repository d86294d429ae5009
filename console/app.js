// The frame around the pages: addresses, keys and the state of the whole.
import { cachePage } from "./cache.js";
import { fill, patch } from "./dom.js";
import { historyPage } from "./history.js";
import { inspectorPage } from "./inspector.js";
import { monitor, samples, startMonitor } from "./monitor.js";
import { overviewPage, toneOf } from "./overview.js";
import { card, empty, notice, pill } from "./parts.js";
import { switchTheme } from "./theme.js";

// A page takes its address's parameters and a signal that aborts when it is left.
const PAGES = new Map([
  ["#/", overviewPage],
  ["#/cache", cachePage],
  ["#/keys", inspectorPage],
  ["#/history", historyPage],
]);

const byId = (id) => document.getElementById(id);
const tabs = [...document.querySelectorAll("nav a")];
let leaving = null;
let shownFor = null; // The server's description, as of the page that is shown.

function showPage() {
  if (!monitor.info) return;
  const [asked, query] = location.hash.split(/\?(.*)/s);
  const path = PAGES.has(asked) ? asked : "#/";
  for (const tab of tabs) tab.ariaCurrent = tab.hash === path ? "page" : null;
  const title = tabs.find((tab) => tab.ariaCurrent).textContent;
  document.title = `${title} · ${monitor.info.name} · Freshet`;

  const page = byId("page");
  const field = page.contains(document.activeElement) && document.activeElement.name;
  leaving?.abort();
  leaving = new AbortController();
  shownFor = JSON.stringify(monitor.info);
  fill(page, PAGES.get(path)(Object.fromEntries(new URLSearchParams(query)), leaving.signal));
  if (field) page.querySelector(`[name=${field}]`)?.focus();
}

function health() {
  if (monitor.error) return pill("bad", "Offline");
  const states = samples.at(-1).status.pipelines.map((pipeline) => pipeline.state);
  for (const tone of ["bad", "warn", "blue"]) {
    const state = states.find((each) => toneOf(each) === tone);
    if (state) return pill(tone, state[0].toUpperCase() + state.slice(1));
  }
  return states.length ? pill("good", "Healthy") : pill("plain", "Idle");
}

function showFrame() {
  patch(byId("health"), health());
  patch(byId("connection"), monitor.error && notice("bad", monitor.error));
  if (!monitor.info || JSON.stringify(monitor.info) === shownFor) return;
  byId("deployment").textContent = monitor.info.name;
  byId("version").textContent = `Freshet ${monitor.info.version}`;
  showPage();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("login").open) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") byId("page").focus();
    return;
  }
  const tab = tabs.find((each) => each.ariaKeyShortcuts === event.key);
  if (tab) {
    tab.click();
  } else if (event.key === "t") {
    switchTheme();
  } else if (event.key === "/") {
    if (!byId("page").querySelector("input")) {
      history.pushState(null, "", "#/keys");
      showPage();
    }
    byId("page").querySelector("input")?.select();
    event.preventDefault();
  }
}

if (JSON.rawJSON) {
  monitor.addEventListener("sample", showFrame);
  addEventListener("hashchange", showPage);
  addEventListener("keydown", onKey);
  startMonitor();
} else {
  const advice = "It lacks `JSON.rawJSON`, and would round large numbers. Use a newer one.";
  fill(byId("page"), card(null, empty("This browser is too old", advice)));
}
