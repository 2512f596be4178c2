// One job, live.
import { describe, JobAPI } from "./api.js";
import { CellPane } from "./cell.js";
import { Controls } from "./controls.js";
import { byId, localiseTimes, say } from "./dom.js";
import { Grid } from "./grid.js";
import { Run } from "./model.js";
import { setUpSearch } from "./search.js";
import { drawErrors, drawFailures, drawLegend, drawNotices } from "./summary.js";
import { drawTimeline } from "./timeline.js";

const api = new JobAPI(byId("job").dataset.id);
const run = new Run();
const controls = new Controls(api);
const pane = new CellPane(byId("cell"), run, api);
const grid = new Grid(byId("grid"), run, { onChoose: choose, onOpen: () => byId("cell").focus() });
const tabs = [...document.querySelectorAll('[role="tab"]')];
const linked = new URLSearchParams(location.hash.slice(1));
let timer, remembering;

function choose(host, column, needle) {
  grid.choose(host, column.index);
  pane.show(host, column, needle);
  // Browsers limit how often the address may change, and an arrow key may be held down.
  clearTimeout(remembering);
  remembering = setTimeout(() => {
    const task = host.cells[column.index]?.task.id;
    history.replaceState(null, "", task ? `#${new URLSearchParams({ host: host.name, task })}` : location.pathname);
  }, 300);
}

const chooseCell = (cell, needle) => choose(cell.host, cell.column, needle);

// Until the reader chooses, the pane shows the cell that the link names, or else the first failure.
function chooseFirst() {
  const cell = linked.has("task") ? run.tasks.get(Number(linked.get("task")))?.cells.get(linked.get("host")) : run.failures.values().next().value;
  if (cell && !pane.host) chooseCell(cell);
}

function draw() {
  clearTimeout(timer);
  timer = null;
  drawErrors(run);
  drawFailures(run, chooseCell);
  drawLegend(run);
  chooseFirst();
  grid.draw();
  pane.update();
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
  if (chosen === tabs[0] && pane.host) grid.choose(pane.host, pane.column.index);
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

byId("host-filter").addEventListener("input", ({ target }) => (grid.filter = target.value));
setUpSearch(run, api, chooseCell);
localiseTimes(document);
showTab(tabs[0]);

function onFrame({ rows, job, now }) {
  if (rows) run.apply(rows);
  if (job) {
    run.clock = now;
    controls.show(job);
    grid.following ||= job.ExitCode === null;
  }
  say(byId("connection"), "");
  timer ??= setTimeout(draw, byId("view-timeline").hidden ? 100 : 500);
}

try {
  await api.follow(onFrame, () => say(byId("connection"), "The connection to the server is broken. Trying again…"));
} catch (error) {
  say(byId("connection"), `${describe(error)}. This page no longer follows the job; load it again to carry on.`);
}
draw();
byId("job").ariaBusy = false;
