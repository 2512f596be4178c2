// What stands around the grid: the failures, the counts and the run's notices.
import { badge, byId, byName, count, el, refill, say, setText } from "./dom.js";

const [listedGroups, listedHosts] = [20, 8];

function groupFailures(run) {
  const groups = Map.groupBy(run.failures, (cell) => `${cell.column.id} ${cell.state} ${cell.cause?.likeness}`);
  return [...groups.values()].sort((a, b) => b.length - a.length);
}

export const cellLink = (cell, text, choose) =>
  el("button", { class: "link", "data-key": `${cell.task.id} ${cell.host.name} ${text}`, onclick: () => choose(cell) }, text);

// hostLinks leads to the first of some cells. With whole, the other hosts' names can be unfolded.
export function hostLinks(cells, choose, whole) {
  const sorted = cells.toSorted((a, b) => byName(a.host.name, b.host.name));
  const links = sorted.splice(0, listedHosts).map((cell) => cellLink(cell, cell.host.name, choose));
  if (!sorted.length) return links;
  const more = `and ${sorted.length} more`;
  if (!whole) return [...links, el("span", { class: "dim" }, more)];
  return [...links, el("details", { class: "dim" }, el("summary", {}, more), sorted.map((cell) => cell.host.name).join(" "))];
}

function notRun(run) {
  const hosts = run.notRun;
  return hosts ? `, ${hosts.toLocaleString("en")} not run${run.over ? "" : " yet"}` : "";
}

export function drawFailures(run, choose) {
  const section = byId("failures");
  section.hidden = run.failures.size === 0;
  const groups = groupFailures(run);
  const hosts = new Set([...run.failures].map((cell) => cell.host));
  setText(byId("failures-title"), `${hosts.size.toLocaleString("en")} of ${count(run.hosts.size, "host")} failed${notRun(run)}`);
  const items = groups.slice(0, listedGroups).map((cells) =>
    el("li", {}, badge(cells[0].state), el("b", {}, cells[0].column.name),
      hostLinks(cells, choose), el("code", {}, cells[0].cause?.message.replace("\n", ": "))));
  const rest = groups.length > listedGroups && el("li", { class: "dim" }, `and ${count(groups.length - listedGroups, "other failure")}, at the top of the grid`);
  refill(section.querySelector("ul"), [...items, rest]);
}

export function drawLegend(run) {
  const size = `${count(run.hosts.size, "host")}${notRun(run)}, ${count(run.columns.length, "task")}${run.check ? ", check mode" : ""}`;
  const counts = Object.entries(run.counts).map(([state, n]) => n > 0 && badge(state, `${n.toLocaleString("en")} ${state}`));
  refill(byId("legend"), [el("span", { class: "dim" }, size), ...counts]);
}

export function drawErrors(run) {
  refill(byId("errors"), run.errors.map(({ text }) => el("pre", { class: "banner error" }, text)));
  setText(byId("tab-diffs"), run.diffCount ? `Diffs (${run.diffCount.toLocaleString("en")})` : "Diffs");
  setText(byId("tab-notices"), run.noticeCount ? `Notices (${run.noticeCount})` : "Notices");
}

// drawWhy explains a job that has an empty grid, or one that stands still.
export function drawWhy(run, job) {
  const holders = run.latestNotices.flatMap(({ text }) => /^waiting: (.*)/.exec(text)?.[1] ?? []).join("; ");
  const reasons = {
    "waiting for hosts": `This job waits for hosts that another job is using${holders && `: ${holders}`}.`,
    "matched no host": "No host matched, so nothing ran. Check the pattern, the inventory and --limit.",
    queued: "This job waits for the server to have room for it.",
  };
  say(byId("why"), reasons[job?.Words] ?? "");
}

export function drawNotices(run) {
  const marks = { error: "failed", warning: "warning" };
  const more = run.noticeCount - run.notices.length;
  refill(byId("view-notices"), [
    ...run.notices.map(({ level, text }) => el("p", {}, marks[level] && badge(marks[level], level), text)),
    more > 0 && el("p", { class: "dim" }, `And ${more} more, which a search finds.`),
    run.noticeCount === 0 && el("p", { class: "empty" }, "The run has given no warnings or notices."),
  ]);
}
