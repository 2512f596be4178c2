// Each distinct diff once, with its hosts. The server compares them, since it has their text.
import { describe } from "./api.js";
import { badge, count, diffLines, el, refill } from "./dom.js";
import { hostLinks } from "./summary.js";

const refreshAfter = 2000;

export class DiffsView {
  #fetchedAt = -1;
  #busy = false;

  constructor(element, run, api, choose) {
    Object.assign(this, { element, run, api, choose });
  }

  async update() {
    const state = this.run.diffCount;
    if (this.#busy || this.element.hidden || this.#fetchedAt === state) return;
    this.#busy = true;
    try {
      this.#draw(await this.api.get("diffs"));
      this.#fetchedAt = state;
    } catch (error) {
      refill(this.element, [el("p", { class: "banner error sentence" }, describe(error))]);
      if (error.final) return;
    }
    setTimeout(() => {
      this.#busy = false;
      this.update();
    }, refreshAfter);
  }

  #draw({ diffs, leftOut }) {
    for (const diff of diffs) diff.cells = [...new Set(diff.cells.map(({ host, task }) => this.run.tasks.get(task)?.cells.get(host)))].filter(Boolean);
    const subjects = Map.groupBy(diffs.filter((diff) => diff.cells.length), (diff) => diff.subject);
    refill(this.element, [
      leftOut > 0 && el("p", { class: "banner" }, `There is no room here for ${count(leftOut, "more diff")}. Each is in its cell.`),
      ...[...subjects.values()].flatMap((variants) => this.#drawVariants(variants)),
      !diffs.length && el("p", { class: "empty" }, "There are no diffs. A job records them with --diff."),
    ]);
  }

  // The rarest comes first, since that is the one to look at.
  #drawVariants(variants) {
    variants.sort((a, b) => a.cells.length - b.cells.length);
    const most = variants.at(-1).cells.length;
    const hosts = new Set(variants.flatMap(({ cells }) => cells.map((cell) => cell.host))).size;
    return variants.map(({ text, cells }) =>
      el("section", {},
        el("h3", {}, cells.length < most && badge("warning", "differs"), el("b", {}, cells[0].column.name),
          el("span", { class: "dim" }, `${cells[0].task.check ? "would change" : "changed"} ${cells.length < hosts ? `${cells.length} of ` : ""}${count(hosts, "host")}`),
          hostLinks(cells, this.choose, true)),
        el("pre", {}, diffLines(text))));
  }
}
