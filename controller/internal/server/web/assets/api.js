// The server's calls, most of them about one job.

// A feed speaks each second, so one that is silent for this long is broken.
const patience = 15000;

class Refusal extends Error {
  constructor(status, text) {
    super(text.trim() || "your session has ended");
    this.final = status < 500 && status !== 429;
  }
}

async function request(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

export const post = (url, form) => request(url, { method: "POST", body: new URLSearchParams(form) });

export const describe = (error) => (error instanceof Refusal ? error.message : "the server can't be reached");

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let held = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = value.split("\n");
    lines[0] = held + lines[0];
    held = lines.pop();
    yield* lines;
  }
}

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const nextVisibility = () => new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));

export class JobAPI {
  #offset = 0;

  constructor(id) {
    this.base = `/jobs/${encodeURIComponent(id)}`;
  }

  url(what, query) {
    return `${this.base}/${what}?${new URLSearchParams(query)}`;
  }

  async get(what, query, signal) {
    return (await request(this.url(what, query), { signal })).json();
  }

  async post(what, form = {}) {
    return (await post(`${this.base}/${what}`, form)).json();
  }

  // follow hands over each frame once, to the job's last, whatever happens to the connection.
  // A hidden tab lets go of its feed, since a browser has few connections for each server.
  async follow(onFrame, onBroken) {
    for (let wait = 250; ; wait = Math.min(2 * wait, 4000)) {
      while (document.hidden) await nextVisibility();
      try {
        for await (const frame of this.#frames()) {
          this.#offset = frame.next ?? this.#offset;
          wait = 250;
          onFrame(frame);
          if (frame.done) return;
          if (document.hidden) break;
        }
      } catch (error) {
        if (error.final) throw error;
      }
      if (!document.hidden) onBroken();
      await sleep(wait);
    }
  }

  async *#frames() {
    const connection = new AbortController();
    let heard = performance.now();
    const watchdog = setInterval(() => performance.now() - heard > patience && connection.abort(), 1000);
    try {
      for await (const line of linesOf(await request(this.url("feed", { offset: this.#offset }), { signal: connection.signal }))) {
        heard = performance.now();
        yield JSON.parse(line);
      }
    } finally {
      clearInterval(watchdog);
      connection.abort();
    }
  }
}
