// The pane for one host and one task. Its text is fetched when it is chosen.
import { describe } from "./api.js";
import { badge, duration, el, marked, refill } from "./dom.js";

const refreshAfter = 500;

function diffLines(text, needle) {
  return text.replace(/\n$/, "").split("\n").map((line, i) => {
    const content = marked(`${line}\n`, needle);
    if (line.startsWith("@@") || (i < 2 && /^(---|\+\+\+) /.test(line))) return el("span", { class: "hunk" }, content);
    return el({ "+": "ins", "-": "del" }[line[0]] ?? "span", {}, content);
  });
}

function drawBlock({ kind, title, text }, needle) {
  if (kind === "item") return [el("h3", { class: "item" }, badge(title), marked(text, needle))];
  const content = kind === "diff" ? diffLines(text, needle) : marked(text.replace(/\r\n?/g, "\n"), needle);
  return [el("h3", {}, title), text && el("pre", { class: kind }, content)];
}

function whyEmpty(cell, detail) {
  if (cell.state === "running") return "No output so far.";
  if (cell.state === "lost") return "The job ended before this task did, so its outcome is unknown.";
  if (cell.state === "skipped" || cell.state === "cancelled") return `The task was ${cell.state}.`;
  if (detail.noLog) return "The task has no_log set.";
  return "Nothing was recorded. A task that succeeds keeps its output with --stream, its diff with --diff, and its return values with -v.";
}

export class CellPane {
  #request;
  #detail;
  #fetchedIn = "";

  constructor(element, run, api) {
    Object.assign(this, { element, run, api });
  }

  show(host, column, needle = "") {
    Object.assign(this, { host, column, needle });
    this.#request?.abort();
    this.#request = this.#detail = null;
    this.#fetchedIn = "";
    this.element.scrollTop = 0;
    this.#draw();
    this.update();
  }

  get #cell() {
    return this.host?.cells[this.column.index];
  }

  get #query() {
    return { host: this.host.name, task: this.#cell.task.id, from: this.#cell.task.from };
  }

  // update fetches the text unless that of the cell's final state is here already.
  async update() {
    const cell = this.#cell;
    if (!cell || this.#request || (this.#fetchedIn === cell.state && cell.state !== "running")) return;
    const [request, state, first] = [new AbortController(), cell.state, !this.#detail];
    this.#request = request;
    try {
      const detail = await this.api.get("cell", this.#query, request.signal);
      if (request.signal.aborted) return;
      this.#detail = detail;
      this.#fetchedIn = state;
    } catch (error) {
      if (request.signal.aborted) return;
      this.#detail = { ...this.#detail, problem: describe(error) };
      if (error.final) return this.#draw();
    }
    const { element } = this;
    const atEnd = element.scrollTop + element.clientHeight >= element.scrollHeight - 4;
    this.#draw();
    if (first && this.needle) element.querySelector("mark")?.scrollIntoView({ block: "center" });
    else if (atEnd && state === "running") element.scrollTop = element.scrollHeight;
    setTimeout(() => {
      if (this.#request !== request) return;
      this.#request = null;
      if (!document.hidden) this.update();
    }, refreshAfter);
  }

  #draw() {
    const [cell, detail] = [this.#cell, this.#detail ?? {}];
    const title = el("h2", {}, cell && badge(cell.state), this.host.name, el("span", { class: "dim" }, " › "), this.column.name);
    if (!cell) return refill(this.element, [title, el("p", { class: "dim" }, "The task has not run on this host.")]);
    const facts = [
      duration(this.run.took(cell)), cell.task.handler && "handler", detail.user && `as ${detail.user}`,
      detail.delegatedTo && `on ${detail.delegatedTo}`, cell.task.play && `play ${cell.task.play}`, cell.task.place.replace(/^.*\/(?=[^/]*$)/, ""), detail.progress,
    ];
    const blocks = detail.blocks ?? [];
    const whole = (text) => el("a", { href: this.api.url("text", this.#query), target: "_blank", "data-key": text }, text);
    refill(this.element, [
      title,
      el("p", { class: "facts dim", title: cell.task.place }, facts.filter(Boolean).map((fact) => el("span", {}, fact)), blocks.length > 0 && whole("plain text")),
      detail.problem && el("p", { class: "banner error sentence" }, detail.problem),
      detail.clipped && el("p", { class: "banner" }, "This is too long to show whole. ", whole("Open all of it as plain text")),
      ...blocks.flatMap((block) => drawBlock(block, this.needle)),
      this.#fetchedIn && !blocks.length && el("p", { class: "dim" }, whyEmpty(cell, detail)),
    ]);
  }
}
