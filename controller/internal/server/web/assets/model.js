// A run as the feed has told it: every cell's state, and none of its output.

const states = ["failed", "unreachable", "running", "changed", "ok", "skipped", "ignored", "rescued", "cancelled"];
const maxNotices = 1000;

const isFailure = (cell) => cell.state === "failed" || cell.state === "unreachable";

export class Run {
  hosts = new Map();
  tasks = new Map();
  columns = [];
  failures = new Set();
  notices = [];
  errors = [];
  noticeCount = 0;
  counts = Object.fromEntries(states.map((state) => [state, 0]));
  start = 0;
  // The time of the latest event, by the server's clock.
  now = 0;
  check = false;
  over = false;
  // Counts the changes that may reorder the hosts.
  order = 0;

  #play = { name: "" };
  #skew = 0;
  #alike = new Map();

  // A row is a kind, a time, and the rest of that kind's arguments.
  apply(rows) {
    for (const [kind, at, ...rest] of rows) {
      this.start ||= at;
      this.now = Math.max(this.now, at);
      this.#kinds[kind]?.(at, ...rest);
    }
  }

  set clock(serverTime) {
    this.#skew = serverTime - performance.now();
  }

  #kinds = {
    play: (_at, name, playbook, hosts, check) => {
      if (name !== this.#play.name || playbook !== this.#play.playbook) {
        this.#play = { name, playbook };
        this.#alike = new Map();
      }
      this.check ||= check;
      for (const host of hosts) this.#host(host);
    },
    task: (at, id, from, name, place, handler) => {
      const key = `${place} ${name}`;
      if (!this.#alike.has(key)) this.#alike.set(key, { columns: [], taken: new Map() });
      this.tasks.set(id, { id, from, name, place, handler, play: this.#play.name, alike: this.#alike.get(key), cells: new Map(), start: at, end: at, running: 0 });
    },
    start: (at, task, host) => this.#settle(this.#cell(task, host, at), "running"),
    result: (at, task, host, state, ms, message = "") => {
      const cell = this.#cell(task, host, at - ms);
      if (!cell) return;
      cell.ms = ms;
      cell.message = message;
      cell.task.end = at;
      this.#settle(cell, state);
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
      if (++this.noticeCount <= maxNotices) this.notices.push(notice);
    },
    end: (at) => {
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

  #host(name) {
    let host = this.hosts.get(name);
    if (!host) {
      host = { name, cells: [], failures: 0 };
      this.hosts.set(name, host);
      this.order++;
    }
    return host;
  }

  // Each batch of a serial play starts its tasks anew. A host's nth run of a task goes in that task's nth column.
  #cell(id, name, start) {
    const task = this.tasks.get(id);
    if (!task || task.cells.has(name)) return task?.cells.get(name);
    const host = this.#host(name);
    const { columns, taken } = task.alike;
    const nth = taken.get(host) ?? 0;
    taken.set(host, nth + 1);
    if (!columns[nth]) {
      columns[nth] = { index: this.columns.length, name: task.name, tasks: [] };
      this.columns.push(columns[nth]);
    }
    const column = columns[nth];
    if (!task.cells.size) column.tasks.push(task);
    const cell = { task, host, column, start, state: "", ms: 0, message: "" };
    task.cells.set(name, cell);
    host.cells[column.index] = cell;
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
