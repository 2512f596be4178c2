// The pane for one host and one task. Its text is fetched when it is chosen.
import { describe } from "./api.js";
import { badge, diffLines, duration, el, localTime, marked, refill } from "./dom.js";

const refreshAfter = 500;

function drawBlock({ kind, title, text, at }, needle, check) {
  if (kind === "item") return [el("h3", { class: "item" }, badge(check && title === "changed" ? "would change" : title), marked(text, needle))];
  const content = kind === "diff" ? diffLines(text, needle) : marked(text.replace(/\r\n?/g, "\n"), needle);
  return [el("h3", {}, title, at && `, ${localTime(at)}`), text && el("pre", { class: kind }, content)];
}

// markOf finds a search's hit: the first mark in the nth line that reads as the hit's does.
function markOf(pane, { line, nth }) {
  const wanted = line.replace(/^…|…$/g, "").split("\r")[0];
  const alike = [];
  for (const block of pane.querySelectorAll("pre, .item")) {
    const text = block.textContent;
    const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
    for (let at = 0, lineEnd = -1; walker.nextNode(); at += walker.currentNode.length) {
      const mark = walker.currentNode.parentNode;
      if (mark.nodeName !== "MARK" || at < lineEnd) continue;
      lineEnd = `${text}\n`.indexOf("\n", at);
      const whole = text.slice(text.lastIndexOf("\n", at) + 1, lineEnd);
      if (whole === line || ((wanted !== line || block.matches(".item")) && whole.includes(wanted))) alike.push(mark);
    }
  }
  return alike[nth] ?? alike.at(-1);
}

function whyEmpty(cell, detail) {
  if (cell.state === "running") return detail.hidden ? "" : "No output so far.";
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

  // A hit, if given, is what a search found here.
  show(host, column, hit) {
    Object.assign(this, { host, column, hit });
    this.#request?.abort();
    this.#request = this.#detail = null;
    this.#fetchedIn = "";
    this.element.scrollTop = 0;
    this.#draw();
    this.update();
  }

  get #cell() {
    return this.host?.cells[this.column.id];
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
      const detail = await this.api.get("cell", { ...this.#query, ...(state === "running" && { live: 1 }) }, request.signal);
      if (request.signal.aborted) return;
      if (state !== "running" || !this.#wouldDropSelection(detail)) this.#detail = detail;
      this.#fetchedIn = state;
    } catch (error) {
      if (request.signal.aborted) return;
      this.#detail = { ...this.#detail, problem: describe(error) };
      if (error.final) return this.#draw();
    }
    const { element } = this;
    const atEnd = element.scrollTop + element.clientHeight >= element.scrollHeight - 4;
    this.#draw();
    if (first && this.hit) this.#showHit();
    else if (atEnd && state === "failed" && !this.#hasSelection) element.scrollTop = 0;
    else if (atEnd && state === "running" && !this.#hasSelection) element.scrollTop = element.scrollHeight;
    setTimeout(() => {
      if (this.#request !== request) return;
      this.#request = null;
      if (!document.hidden) this.update();
    }, refreshAfter);
  }

  get #hasSelection() {
    const selection = getSelection();
    return !selection.isCollapsed && this.element.contains(selection.anchorNode);
  }

  // Text that only grows keeps a selection. Text that moves on, as the last lines do, has to wait for it.
  #wouldDropSelection({ blocks }) {
    return this.#hasSelection && this.#detail?.blocks?.some((shown, i) => !blocks?.[i]?.text.startsWith(shown.text));
  }

  #showHit() {
    const mark = markOf(this.element, this.hit);
    mark?.classList.add("current");
    mark?.scrollIntoView({ block: "center" });
  }

  #draw() {
    const [cell, detail] = [this.#cell, this.#detail ?? {}];
    const title = el("h2", {}, cell && badge(cell.state), this.host.name, el("span", { class: "dim" }, " › "), (cell?.task ?? this.column).name);
    if (!cell) return refill(this.element, [title, el("p", { class: "dim" }, "The task has not run on this host.")]);
    const facts = [
      duration(this.run.took(cell)), cell.task.handler && "handler", cell.task.check && "check mode", detail.user && `as ${detail.user}`,
      detail.delegatedTo && `on ${detail.delegatedTo}`, cell.task.play && `play ${cell.task.play}`, cell.task.place.replace(/^.*\/(?=[^/]*$)/, ""), detail.progress,
    ];
    const blocks = detail.blocks ?? [];
    const whole = (text) => el("a", { href: this.api.url("text", this.#query), target: "_blank", "data-key": text }, text);
    refill(this.element, [
      title,
      el("p", { class: "facts dim", title: cell.task.place }, facts.filter(Boolean).map((fact) => el("span", {}, fact)), blocks.length > 0 && !detail.live && whole("plain text")),
      detail.problem && el("p", { class: "banner error sentence" }, detail.problem),
      detail.clipped && el("p", { class: "banner" }, "This is too long to show whole. ", whole("Open all of it as plain text")),
      ...blocks.flatMap((block) => drawBlock(block, this.hit?.needle, cell.task.check)),
      detail.live && el("p", { class: "dim" }, "These are the task's last lines, live. They are not stored; --stream records all."),
      detail.hidden && el("p", { class: "dim" }, `The live output is not shown: ${detail.hidden}.`),
      this.#fetchedIn && !blocks.length && el("p", { class: "dim" }, whyEmpty(cell, detail)),
    ]);
  }
}
