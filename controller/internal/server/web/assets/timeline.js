// Where the time went: each task along the run, and the hosts that worked longest.
import { duration, el, refill } from "./dom.js";
import { cellLink } from "./summary.js";

const [listedTasks, listedHosts, slowTasks, maxSpans] = [150, 5, 3, 50];

const longestFirst = (a, b) => b.ms - a.ms;

function measure(run) {
  const clock = run.clock;
  const tasks = run.columns.map((column) => {
    const spans = column.tasks.map((task) => [task.start, task.running ? clock : task.end]);
    const ms = spans.reduce((sum, [start, end]) => sum + end - start, 0);
    return { name: column.name, ms, most: -1, spans: spans.length > maxSpans ? [[spans[0][0], spans.at(-1)[1]]] : spans };
  });
  const hosts = [...run.hosts.values()].map((host) => {
    const total = { name: host.name, ms: 0, most: -1 };
    host.cells.forEach((cell) => {
      const column = cell.column.index;
      const ms = cell.state === "running" ? clock - cell.start : cell.ms;
      total.ms += ms;
      if (ms > total.most) Object.assign(total, { most: ms, slowest: cell });
      if (ms > tasks[column].most) Object.assign(tasks[column], { most: ms, slowest: cell });
    });
    return total;
  });
  return { tasks, hosts: hosts.filter((host) => host.slowest).sort(longestFirst), length: Math.max(1, clock - run.start) };
}

function line({ name, ms }, slow, spans, link) {
  const bars = spans.map(([start, end]) => {
    const bar = el("i");
    bar.style.left = `${(100 * Math.min(start, 0.997)).toFixed(2)}%`;
    bar.style.width = `${(100 * (end - start)).toFixed(2)}%`;
    return bar;
  });
  const mark = slow ? "slow" : "";
  return [el("span", { class: mark, title: name }, name), el("span", { class: `track ${mark}` }, bars), el("span", { class: `number ${mark}` }, duration(ms)), link];
}

const heading = (title, note) => el("h2", {}, title, el("span", { class: "dim" }, note));

export function drawTimeline(element, run, choose) {
  const { tasks, hosts, length } = measure(run);
  if (!hosts.length) return refill(element, [el("p", { class: "empty" }, "No task has started.")]);
  const ranked = tasks.toSorted(longestFirst);
  const [listed, slow] = [listedTasks, Math.min(slowTasks, Math.ceil(tasks.length / 4))].map((n) => new Set(ranked.slice(0, n)));
  const median = hosts[Math.floor(hosts.length / 2)].ms;
  const which = tasks.length > listedTasks ? `the ${listedTasks} longest, ` : "";
  refill(element, [
    heading("Slowest hosts", `each with its longest task; the median host took ${duration(median)}`),
    ...hosts.slice(0, listedHosts).flatMap((host) =>
      line(host, host.ms > 1.5 * median, [[0, host.ms / (hosts[0].ms || 1)]], cellLink(host.slowest, host.slowest.column.name, choose))),
    heading("Tasks", `${which}along the run's ${duration(length)}, each with its slowest host`),
    ...tasks.filter((task) => listed.has(task)).flatMap((task) =>
      line(task, slow.has(task), task.spans.map((span) => span.map((at) => (at - run.start) / length)), cellLink(task.slowest, task.slowest.host.name, choose))),
  ]);
}
