// What stands around the grid: the failures, the counts and the run's notices.
import { badge, byId, count, el, refill, setText } from "./dom.js";

const [listedGroups, listedHosts] = [20, 8];

// Hosts that failed alike differ in their names, addresses and times.
function groupFailures(run) {
  const groups = Map.groupBy(run.failures, (cell) => {
    cell.likeness ??= `${cell.column.index} ${cell.state} ${cell.message.replaceAll(cell.host.name, "").replace(/\d[\d.:]+\d/g, "")}`;
    return cell.likeness;
  });
  return [...groups.values()].sort((a, b) => b.length - a.length);
}

export const cellLink = (cell, text, choose) =>
  el("button", { class: "link", "data-key": `${cell.task.id} ${cell.host.name} ${text}`, onclick: () => choose(cell) }, text);

export function drawFailures(run, choose) {
  const section = byId("failures");
  section.hidden = run.failures.size === 0;
  const groups = groupFailures(run);
  const hosts = new Set([...run.failures].map((cell) => cell.host));
  setText(byId("failures-title"), `${hosts.size.toLocaleString("en")} of ${count(run.hosts.size, "host")} failed`);
  const items = groups.slice(0, listedGroups).map((cells) =>
    el("li", {}, badge(cells[0].state), el("b", {}, cells[0].column.name),
      cells.slice(0, listedHosts).map((cell) => cellLink(cell, cell.host.name, choose)),
      cells.length > listedHosts && el("span", { class: "dim" }, `and ${cells.length - listedHosts} more`),
      el("code", {}, cells[0].message.replace("\n", ": "))));
  const rest = groups.length > listedGroups && el("li", { class: "dim" }, `and ${count(groups.length - listedGroups, "other failure")}, at the top of the grid`);
  refill(section.querySelector("ul"), [...items, rest]);
}

export function drawLegend(run) {
  const size = `${count(run.hosts.size, "host")}, ${count(run.columns.length, "task")}${run.check ? ", check mode" : ""}`;
  const counts = Object.entries(run.counts).map(([state, n]) => n > 0 && badge(state, `${n.toLocaleString("en")} ${state}`));
  refill(byId("legend"), [el("span", { class: "dim" }, size), ...counts]);
}

export function drawErrors(run) {
  refill(byId("errors"), run.errors.map(({ text }) => el("pre", { class: "banner error" }, text)));
  setText(byId("tab-notices"), run.noticeCount ? `Notices (${run.noticeCount})` : "Notices");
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
