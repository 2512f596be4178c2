// The job's state, and the two things that the page can do to it: cancel and answer.
import { describe } from "./api.js";
import { byId, say, setText } from "./dom.js";

// A new prompt takes no answer for this long, or the second half of a double click would approve it unread.
const readingTime = 1000;

export class Controls {
  #prompt = 0;
  #answered = 0;
  #reading;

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
    const button = byId("prompt").querySelector("button");
    button.disabled = true;
    const taken = await this.#post("answer", { prompt, answer: byId("answer").value });
    if (taken) this.#answered = prompt;
    if (this.#prompt !== prompt) return;
    if (taken) this.#ask(null);
    else button.disabled = false;
  }

  show(job) {
    const over = job.ExitCode !== null;
    setText(byId("state"), job.Words);
    byId("state").dataset.state = job.Sign;
    document.title = `${job.Words}: ${this.title}`;
    const took = job.Took && `${over ? "took" : "under way for"} ${job.Took}`;
    const cause = job.State === "cancelled" && job.Cause;
    setText(byId("took"), [took, job.ExitCode && `exit code ${job.ExitCode}`, cause].filter(Boolean).join(", "));
    if (byId("cancel")) byId("cancel").hidden = over;
    if (byId("resume")) byId("resume").hidden = !over || !job.Took || job.State === "succeeded";
    if (byId("again")) byId("again").hidden = !over;
    if (byId("planned")) byId("planned").hidden = job.State !== "succeeded";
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
    const button = form.querySelector("button");
    setText(button, prompt?.Timed ? "Continue now" : "Answer");
    button.disabled = true;
    clearTimeout(this.#reading);
    this.#reading = setTimeout(() => button.removeAttribute("disabled"), readingTime);
  }
}
