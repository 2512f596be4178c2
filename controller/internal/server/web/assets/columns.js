// The grid's columns. Each batch of a serial play starts its tasks anew, and a task shares the column of its place in the playbook.

// sharedName keeps the words at the start and the end that two names have in common, as in "Drain …".
function sharedName(one, other) {
  if (one === other) return one;
  const [a, b] = [one.split(" "), other.split(" ")];
  const most = Math.min(a.length, b.length);
  let start = 0;
  let end = 0;
  while (start < most && a[start] === b[start]) start++;
  while (start + end < most && a.at(-1 - end) === b.at(-1 - end)) end++;
  if (start + end === 0) return one.endsWith("…") ? one : `${one}, …`;
  return [...a.slice(0, start), "…", ...a.slice(a.length - end)].join(" ");
}

function isWrittenBefore(a, b) {
  const [one, other] = [a, b].map((task) => /^(.*?):(\d+)(:\d+)?$/.exec(task.place));
  return one && other && a.handler === b.handler && one[1] === other[1] && Number(one[2]) < Number(other[2]);
}

export class Columns {
  // In the order drawn. A column's index is its place here, and its id never changes.
  all = [];

  #ofPlay = new Map();
  #free = new Map();
  #latest = null;

  beginPlay() {
    this.#ofPlay = new Map();
  }

  beginBatch() {
    this.#free = new Map([...this.#ofPlay].map(([key, columns]) => [key, columns.toSorted((a, b) => a.index - b.index)]));
    this.#latest = null;
  }

  place(task) {
    const key = task.place || task.name;
    const column = this.#reuse(key, task) ?? this.#insert(key, task);
    column.name = sharedName(column.name, task.name);
    column.tasks.push(task);
    this.#latest = column;
    return column;
  }

  // A task that is included in a loop has several columns, of which its name may tell the right one.
  #reuse(key, task) {
    const free = this.#free.get(key) ?? [];
    const isAhead = (column) => column.index > (this.#latest?.index ?? -1);
    const column = free.find((each) => isAhead(each) && each.name === task.name) ?? free.find(isAhead) ?? free[0];
    if (column) free.splice(free.indexOf(column), 1);
    return column;
  }

  // A task that no earlier batch ran goes after this batch's latest, and after those that the batch has passed over.
  #insert(key, task) {
    let index = this.#latest ? this.#latest.index + 1 : this.all.length;
    while (index < this.all.length && isWrittenBefore(this.all[index].tasks[0], task)) index++;
    const column = { id: this.all.length, name: task.name, tasks: [] };
    this.all.splice(index, 0, column);
    for (; index < this.all.length; index++) this.all[index].index = index;
    if (!this.#ofPlay.has(key)) this.#ofPlay.set(key, []);
    this.#ofPlay.get(key).push(column);
    return column;
  }
}
