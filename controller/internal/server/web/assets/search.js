// Search runs on the server, which has the output.
import { describe } from "./api.js";
import { byId, count, el, marked } from "./dom.js";
import { cellLink } from "./summary.js";

export function setUpSearch(run, api, choose) {
  const [input, found, list] = [byId("needle"), byId("found"), byId("hits")];
  let request;
  input.form.addEventListener("submit", async (event) => {
    event.preventDefault();
    request?.abort();
    request = new AbortController();
    const { signal } = request;
    const needle = input.value;
    found.textContent = "Searching…";
    list.replaceChildren();
    try {
      const { hits, total } = await api.get("search", { q: needle }, signal);
      if (signal.aborted) return;
      list.replaceChildren(...hits.map(({ host, task, line }, i) => {
        const nth = hits.slice(0, i).filter((hit) => hit.host === host && hit.task === task && hit.line === line).length;
        const cell = run.tasks.get(task)?.cells.get(host);
        const where = cell ? cellLink(cell, `${host} › ${cell.task.name}`, () => choose(cell, { needle, line, nth })) : el("span", { class: "dim" }, host || "Notice");
        return el("li", {}, where, el("code", {}, marked(line, needle)));
      }));
      const shown = total > hits.length ? `; these are the first ${hits.length}` : "";
      found.textContent = total ? `${count(total, "line")}${shown}.` : "No line holds that text. A task that succeeds keeps its output only with --stream or -v.";
    } catch (error) {
      if (!signal.aborted) found.textContent = `The search failed: ${describe(error)}.`;
    }
  });
}
