// Hosts by tasks. Only the cells in view exist, so its cost doesn't grow with the job.
import { byName, duration, el, setText } from "./dom.js";

const rowHeight = 27;
const [narrowest, wordsFit, widest] = [28, 88, 150];
// Room for the last slanted heading.
const overhang = 115;

const clamp = (n, low, high) => Math.max(low, Math.min(high, n));
const withoutRole = (name) => name.replace(/^\S+ : /, "");

// Pool keeps the elements that each drawing asks for, and removes the others.
class Pool {
  #elements = new Map();
  #asked = new Set();

  constructor(parent) {
    this.parent = parent;
  }

  get(key, make) {
    this.#asked.add(key);
    if (!this.#elements.has(key)) this.#elements.set(key, this.parent.appendChild(make()));
    return this.#elements.get(key);
  }

  sweep() {
    for (const [key, element] of this.#elements) {
      if (this.#asked.has(key)) continue;
      element.remove();
      this.#elements.delete(key);
    }
    this.#asked.clear();
  }
}

export class Grid {
  #hosts = [];
  #rows = [];
  #order = -1;
  #filter = "";
  #longestName = 0;
  #size = {};
  #chosen = null;
  #pending = false;
  #head = el("div", { class: "head", role: "row", "aria-rowindex": 1 }, el("div", { class: "corner", role: "columnheader", "aria-colindex": 1 }, "Host"));
  #body = el("div", { class: "body", role: "rowgroup" });
  #headings = new Pool(this.#head);
  #lines = new Pool(this.#body);

  constructor(element, run, { onChoose, onClick, onOpen }) {
    Object.assign(this, { element, run, onChoose, onClick, onOpen });
    element.append(this.#head, this.#body);
    element.addEventListener("scroll", () => this.#drawSoon());
    element.addEventListener("keydown", (event) => this.#key(event));
    new ResizeObserver(() => this.#drawSoon()).observe(element);
  }

  set filter(text) {
    this.#filter = text.trim().toLowerCase();
    this.#order = -1;
    this.draw();
  }

  // choose marks a place, which may be empty, and scrolls to it.
  choose(host, column) {
    this.#chosen = { host, column };
    if (!this.#measure()) return;
    const { element } = this;
    const { names, head, width } = this.#size;
    const [top, left] = [this.#rows.indexOf(host) * rowHeight, column.index * width];
    if (top >= 0) element.scrollTop = clamp(element.scrollTop, top + rowHeight + head + 4 - element.clientHeight, top);
    element.scrollLeft = clamp(element.scrollLeft, left + width + names + this.#size.spare - element.clientWidth, left);
    this.draw();
  }

  #drawSoon() {
    if (this.#pending) return;
    this.#pending = true;
    requestAnimationFrame(() => {
      this.#pending = false;
      this.draw();
    });
  }

  #sort() {
    if (this.#order === this.run.order) return;
    this.#order = this.run.order;
    if (this.#hosts.length !== this.run.hosts.size) this.#hosts = [...this.run.hosts.values()].sort((a, b) => byName(a.name, b.name));
    const shown = this.#hosts.filter((host) => host.name.toLowerCase().includes(this.#filter));
    this.#rows = [...shown.filter((host) => host.failures), ...shown.filter((host) => !host.failures)];
    this.#longestName = this.#hosts.reduce((most, host) => Math.max(most, host.name.length), 0);
  }

  #measure() {
    const { element } = this;
    if (!element.clientWidth) return false;
    this.#sort();
    const columns = this.run.columns.length;
    const atEnd = element.scrollLeft + element.clientWidth >= element.scrollWidth - 2;
    const names = clamp(this.#longestName * 9.6 + 24, 70, element.clientWidth / 3);
    const slanted = (element.clientWidth - names - 12) / columns < wordsFit;
    const spare = slanted ? overhang : 12;
    const width = Math.floor(clamp((element.clientWidth - names - spare) / columns, narrowest, widest));
    this.#size = { names, width, slanted, spare, head: slanted ? 130 : 54 };
    element.classList.toggle("slanted", slanted);
    const lengths = { names, column: width, row: rowHeight, head: this.#size.head, width: names + columns * width + spare };
    for (const [name, px] of Object.entries(lengths)) element.style.setProperty(`--${name}`, `${px}px`);
    element.style.setProperty("--height", `${this.#size.head + this.#rows.length * rowHeight + 24}px`);
    this.#body.style.height = `${this.#rows.length * rowHeight + 6}px`;
    element.ariaRowCount = this.#rows.length + 1;
    element.ariaColCount = columns + 1;
    if (this.following && atEnd && !this.#chosen) element.scrollLeft = element.scrollWidth;
    return true;
  }

  draw() {
    if (!this.#measure()) return;
    const { scrollTop, scrollLeft, clientWidth, clientHeight } = this.element;
    const { names, width } = this.#size;
    const first = (offset, step, before) => Math.max(0, Math.floor(offset / step) - before);
    const columns = this.run.columns.slice(first(scrollLeft, width, 4), (scrollLeft + clientWidth - names) / width + 3);
    for (const column of columns) {
      const heading = this.#headings.get(column, () => el("div", { role: "columnheader" }));
      setText(heading, withoutRole(column.name));
      if (heading.title !== column.name) heading.title = column.name;
      if (Number(heading.ariaColIndex) !== column.index + 2) heading.ariaColIndex = column.index + 2;
      heading.style.left = `${names + column.index * width}px`;
      heading.classList.toggle("chosen", column === this.#chosen?.column);
    }
    const end = Math.min(this.#rows.length, (scrollTop + clientHeight) / rowHeight + 2);
    for (let row = first(scrollTop, rowHeight, 4); row < end; row++) this.#drawRow(row, columns);
    this.#headings.sweep();
    this.#lines.sweep();
    const active = this.#body.querySelector('[aria-selected="true"]')?.id ?? "";
    if (active !== this.element.getAttribute("aria-activedescendant")) this.element.setAttribute("aria-activedescendant", active);
  }

  #drawRow(row, columns) {
    const host = this.#rows[row];
    const line = this.#lines.get(host, () => el("div", { role: "row" }, el("div", { role: "rowheader", title: host.name, "aria-colindex": 1 }, host.name)));
    line.boxes ??= new Pool(line);
    line.style.top = `${row * rowHeight + 3}px`;
    line.ariaRowIndex = row + 2;
    line.firstChild.classList.toggle("failing", host.failures > 0);
    for (const column of columns) {
      const box = line.boxes.get(column, () => el("div", { role: "gridcell", onclick: () => this.onClick(host, column) }));
      this.#drawBox(box, row, host, column);
    }
    line.firstChild.classList.toggle("dim", !host.cells.length);
    line.boxes.sweep();
  }

  #drawBox(box, row, host, column) {
    const cell = host.cells[column.id];
    const chosen = this.#chosen?.host === host && this.#chosen.column === column;
    const left = this.#size.names + column.index * this.#size.width;
    const look = `${cell?.state} ${chosen} ${left} ${row}`;
    if (box.look !== look) {
      box.look = look;
      box.id = `cell-${row}-${column.index}`;
      box.style.left = `${left}px`;
      box.ariaColIndex = column.index + 2;
      box.ariaSelected = chosen;
      box.title = `${host.name}, ${(cell?.task ?? column).name}: ${cell?.state ?? "not run"}`;
      box.ariaLabel = box.title;
      if (cell) box.dataset.state = cell.state;
    }
    setText(box, cell && !this.#size.slanted ? (cell.state === "skipped" ? "skipped" : duration(this.run.took(cell))) : "");
  }

  #key(event) {
    const [rows, columns] = [this.#rows, this.run.columns];
    if (event.altKey || event.metaKey || !rows.length || !columns.length) return;
    const page = Math.max(1, Math.floor((this.element.clientHeight - this.#size.head) / rowHeight) - 1);
    const far = event.ctrlKey ? Infinity : 0;
    const step = {
      ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], PageUp: [-page, 0], PageDown: [page, 0],
      Home: [-far, -Infinity], End: [far, Infinity], Enter: [0, 0],
    }[event.key];
    if (!step) return;
    event.preventDefault();
    const row = rows.indexOf(this.#chosen?.host);
    if (row < 0 && event.key.startsWith("Arrow")) step.fill(0);
    const column = (this.#chosen?.column.index ?? 0) + step[1];
    this.onChoose(rows[clamp(Math.max(row, 0) + step[0], 0, rows.length - 1)], columns[clamp(column, 0, columns.length - 1)]);
    if (event.key === "Enter") this.onOpen();
  }
}
