// A run as the feed has told it: every cell's state, and none of its output.
import { Columns } from "./columns.js";

const states = ["failed", "unreachable", "running", "changed", "would change", "ok", "skipped", "ignored", "rescued", "cancelled"];
const maxNotices = 1000;

const isFailure = (cell) => cell.state === "failed" || cell.state === "unreachable";

export class Run {
  hosts = new Map();
  tasks = new Map();
  failures = new Set();
  notices = [];
  errors = [];
  noticeCount = 0;
  diffCount = 0;
  // The notices that came since a task last started, which say what a waiting job waits for.
  latestNotices = [];
  counts = Object.fromEntries(states.map((state) => [state, 0]));
  start = 0;
  // The time of the latest event, by the server's clock.
  now = 0;
  check = false;
  // A plan only tries its tasks, though they are not told that they are in check mode.
  planning = false;
  over = false;
  resumable = false;
  // Counts the changes that may reorder the hosts.
  order = 0;

  #play = { name: "", begun: new Set() };
  #skew = 0;
  #columns = new Columns();
  columns = this.#columns.all;

  // A row is a kind, a time, and the rest of that kind's arguments.
  apply(rows) {
    for (const row of rows) {
      const kind = row.shift();
      const at = row[0];
      this.start ||= at;
      this.now = Math.max(this.now, at);
      this.#kinds[kind]?.(...row);
    }
  }

  set clock(serverTime) {
    this.#skew = serverTime - performance.now();
  }

  #kinds = {
    play: (_at, name, playbook, hosts, check, later) => {
      const play = this.#play;
      if (name !== play.name || playbook !== play.playbook || hosts.some((host) => play.begun.has(host))) {
        this.#play = { name, playbook, begun: new Set() };
        this.#columns.beginPlay();
      }
      this.#columns.beginBatch();
      this.check ||= check;
      for (const host of hosts) this.#play.begun.add(host);
      this.expect([...hosts, ...later]);
    },
    task: (at, id, from, name, place, handler, check) => {
      this.latestNotices = [];
      this.tasks.set(id, { id, from, name, place, handler, check: check || this.planning, play: this.#play.name, column: null, cells: new Map(), start: at, end: at, running: 0 });
    },
    start: (at, task, host) => this.#settle(this.#cell(task, host, at), "running"),
    // A loop's own result says only that an item failed.
    failedItem: (at, task, host, message, likeness) => {
      const cell = this.#cell(task, host, at);
      if (cell) cell.cause ??= { message, likeness };
    },
    result: (at, task, host, state, ms, message, likeness) => {
      const cell = this.#cell(task, host, at - ms);
      if (!cell) return;
      cell.ms = ms;
      if (message !== undefined) cell.cause ??= { message, likeness };
      cell.task.end = at;
      this.#settle(cell, state === "changed" && cell.task.check ? "would change" : state);
    },
    included: (at, task, hosts) => {
      for (const host of hosts) {
        const cell = this.#cell(task, host, at);
        if (cell && !isFailure(cell)) this.#kinds.result(at, task, host, "ok", 0);
      }
    },
    notice: (_at, level, host, text) => {
      const notice = { level, text: host ? `${host}: ${text}` : text };
      if (level === "error" && this.errors.length < 20) this.errors.push(notice);
      this.noticeCount++;
      if (this.noticeCount <= maxNotices) this.notices.push(notice);
      this.latestNotices = [...this.latestNotices.slice(-2), notice];
    },
    end: (at, resumable) => {
      this.resumable = resumable;
      this.over = true;
      for (const task of this.tasks.values()) {
        if (!task.running) continue;
        task.end = at;
        for (const cell of task.cells.values()) {
          if (cell.state !== "running") continue;
          Object.assign(cell, { state: "lost", ms: at - cell.start });
          this.counts.lost = (this.counts.lost ?? 0) + 1;
        }
        task.running = this.counts.running = 0;
      }
    },
  };

  // clock is the server's time now, which this machine's clock may not tell.
  get clock() {
    return this.over ? this.now : Math.max(this.now, performance.now() + this.#skew);
  }

  took(cell) {
    return cell.state === "running" ? this.clock - cell.start : cell.ms;
  }

  // expect adds hosts that the job is to work on.
  expect(names) {
    for (const name of names) this.#host(name);
  }

  get notRun() {
    return [...this.hosts.values()].filter((host) => !host.cells.length).length;
  }

  #host(name) {
    let host = this.hosts.get(name);
    if (!host) {
      host = { name, cells: [], failures: 0 };
      this.hosts.set(name, host);
      this.order++;
    }
    return host;
  }

  #cell(id, name, start) {
    const task = this.tasks.get(id);
    if (!task || task.cells.has(name)) return task?.cells.get(name);
    task.column ??= this.#columns.place(task);
    const cell = { task, host: this.#host(name), column: task.column, start, state: "", ms: 0, cause: null };
    task.cells.set(name, cell);
    cell.host.cells[cell.column.id] = cell;
    return cell;
  }

  #settle(cell, state) {
    if (!cell) return;
    if (cell.state) this.#tally(cell, -1);
    cell.state = state;
    this.#tally(cell, 1);
  }

  #tally(cell, step) {
    this.counts[cell.state] = (this.counts[cell.state] ?? 0) + step;
    if (cell.state === "running") cell.task.running += step;
    if (!isFailure(cell)) return;
    cell.host.failures += step;
    this.failures[step > 0 ? "add" : "delete"](cell);
    this.order++;
  }
}
