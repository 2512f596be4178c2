// The job's state, and the two things that the page can do to it: cancel and answer.
import { describe } from "./api.js";
import { byId, say, setText } from "./dom.js";

export class Controls {
  #prompt = 0;
  #answered = 0;

  constructor(api) {
    this.api = api;
    this.title = document.title;
    byId("cancel")?.addEventListener("click", () => byId("confirm").showModal());
    byId("really").addEventListener("click", () => this.#cancel());
    byId("prompt").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#answer();
    });
  }

  async #post(what, form) {
    try {
      await this.api.post(what, form);
      say(byId("trouble"), "");
      return true;
    } catch (error) {
      say(byId("trouble"), describe(error));
      return false;
    }
  }

  async #cancel() {
    if (await this.#post("cancel")) Object.assign(byId("cancel"), { disabled: true, textContent: "Stopping…" });
  }

  async #answer() {
    const prompt = this.#prompt;
    if (!(await this.#post("answer", { prompt, answer: byId("answer").value }))) return;
    this.#answered = prompt;
    if (this.#prompt === prompt) this.#ask(null);
  }

  show(job) {
    const over = job.ExitCode !== null;
    const state = job.Asking ? "needs an answer" : job.State;
    setText(byId("state"), state);
    byId("state").dataset.state = job.Asking ? "asking" : job.State;
    document.title = `${state}: ${this.title}`;
    const took = job.Took && `${over ? "took" : "running for"} ${job.Took}`;
    const cause = job.State === "cancelled" && job.Cause;
    setText(byId("took"), [took, job.ExitCode && `exit code ${job.ExitCode}`, cause].filter(Boolean).join(", "));
    if (byId("cancel")) byId("cancel").hidden = over;
    if (over) byId("confirm").close();
    this.#ask(job.Prompt?.ID === this.#answered ? null : job.Prompt);
  }

  // The field never takes the focus by itself: an Enter meant for something else would approve.
  #ask(prompt) {
    if (this.#prompt === (prompt?.ID ?? 0)) return;
    this.#prompt = prompt?.ID ?? 0;
    const [form, input] = [byId("prompt"), byId("answer")];
    if (form.contains(document.activeElement)) byId("grid").focus();
    form.hidden = !prompt;
    setText(byId("question"), prompt?.Text ?? "");
    if (!input) return;
    Object.assign(input, { value: "", type: prompt?.Secret ? "password" : "text", hidden: Boolean(prompt?.Timed) });
    setText(form.querySelector("button"), prompt?.Timed ? "Continue now" : "Answer");
  }
}
