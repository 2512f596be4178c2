// One job, live.
import { describe, JobAPI } from "./api.js";
import { CellPane } from "./cell.js";
import { Controls } from "./controls.js";
import { DiffsView } from "./diffs.js";
import { byId, localiseTimes, sayStale } from "./dom.js";
import { Grid } from "./grid.js";
import { Run } from "./model.js";
import { setUpSearch } from "./search.js";
import { drawErrors, drawFailures, drawLegend, drawNotices, drawWhy } from "./summary.js";
import { drawTimeline } from "./timeline.js";

const api = new JobAPI(byId("job").dataset.id);
const run = new Run();
run.planning = byId("job").dataset.kind === "plan";
const controls = new Controls(api);
const pane = new CellPane(byId("cell"), run, api);
const grid = new Grid(byId("grid"), run, { onChoose: choose, onClick: open, onOpen: () => byId("cell").focus() });
const diffsView = new DiffsView(byId("view-diffs"), run, api, chooseCell);
const tabs = [...document.querySelectorAll('[role="tab"]')];
// The cell that the address names, until it is shown.
let linked = new URLSearchParams(location.hash.slice(1));
let timer, remembering, latestJob;

function choose(host, column, hit) {
  linked = new URLSearchParams();
  grid.choose(host, column);
  pane.show(host, column, hit);
  // Browsers limit how often the address may change, and an arrow key may be held down.
  clearTimeout(remembering);
  remembering = setTimeout(() => {
    const task = host.cells[column.id]?.task.id;
    history.replaceState(null, "", task ? `#${new URLSearchParams({ host: host.name, task })}` : location.pathname);
  }, 300);
}

// open also brings the pane into view, since on a small screen it lies below the grid.
function open(host, column, hit) {
  choose(host, column, hit);
  byId("cell").scrollIntoView({ block: "nearest" });
}

function chooseCell(cell, hit) {
  open(cell.host, cell.column, hit);
}

// Until the reader chooses, the pane shows the cell that the link names, or else the first failure.
function chooseFirst() {
  const named = run.tasks.get(Number(linked.get("task")))?.cells.get(linked.get("host"));
  const failure = run.failures.values().next().value;
  if (named) chooseCell(named);
  else if (failure && !pane.host && !linked.has("task")) choose(failure.host, failure.column);
}

addEventListener("hashchange", () => {
  clearTimeout(remembering);
  linked = new URLSearchParams(location.hash.slice(1));
  chooseFirst();
});

function draw() {
  clearTimeout(timer);
  timer = null;
  drawErrors(run);
  drawWhy(run, latestJob);
  if (byId("resume-command")) byId("resume-command").hidden = !run.resumable;
  drawFailures(run, chooseCell);
  drawLegend(run);
  chooseFirst();
  grid.draw();
  pane.update();
  diffsView.update();
  if (!byId("view-timeline").hidden) drawTimeline(byId("view-timeline"), run, chooseCell);
  if (!byId("view-notices").hidden) drawNotices(run);
}

function showTab(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = tab === chosen;
    tab.tabIndex = tab === chosen ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  byId("host-filter").hidden = chosen !== tabs[0];
  draw();
  if (chosen === tabs[0] && pane.host) grid.choose(pane.host, pane.column);
}

for (const [i, tab] of tabs.entries()) {
  tab.addEventListener("click", () => showTab(tab));
  tab.addEventListener("keydown", ({ key }) => {
    const next = { ArrowLeft: tabs.at(i - 1), ArrowRight: tabs[(i + 1) % tabs.length] }[key];
    if (!next) return;
    showTab(next);
    next.focus();
  });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.target.closest("input, dialog")) return;
  if (event.key === "/") {
    event.preventDefault();
    showTab(byId("tab-search"));
    byId("needle").focus();
    byId("needle").select();
  } else if (event.key === "Escape") {
    showTab(tabs[0]);
    byId("grid").focus();
  }
});

byId("host-filter").addEventListener("input", ({ target }) => {
  grid.filter = target.value;
});
setUpSearch(run, api, chooseCell);
localiseTimes(document);
showTab(tabs[0]);

function onFrame({ rows, diffs = 0, job, now }) {
  if (rows) run.apply(rows);
  run.diffCount += diffs;
  if (job) {
    latestJob = job;
    run.expect(job.NotRun ?? []);
    run.clock = now;
    controls.show(job);
    grid.following ||= job.ExitCode === null;
  }
  sayStale("");
  timer ??= setTimeout(draw, byId("view-timeline").hidden ? 100 : 500);
}

try {
  await api.follow(onFrame, () => sayStale("The connection to the server is broken. Trying again…"));
} catch (error) {
  sayStale(`${describe(error)}. This page no longer follows the job; load it again to carry on.`);
}
draw();
byId("job").ariaBusy = false;
