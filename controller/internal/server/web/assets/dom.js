// Everything that a host or a playbook wrote reaches the page through here, as text.

export const byId = (id) => document.getElementById(id);

// el makes an element. Attributes named on... are listeners; children that are false or empty are left out.
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const badge = (state, text = state) => el("span", { class: "badge", "data-state": state }, text);

// setText leaves the same text alone, so that a screen reader doesn't say it again.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function say(banner, text) {
  setText(banner, text);
  banner.hidden = !text;
}

// grow adds to the text that an element ends in, if that is all that the other has more. A selection survives it.
function grow(element, grown) {
  const [end, grownEnd] = [element.lastChild, grown.lastChild];
  if (element.nodeName !== "PRE" || !(end instanceof Text && grownEnd instanceof Text) || !grownEnd.data.startsWith(end.data)) return;
  end.appendData(grownEnd.data.slice(end.length));
}

// refill replaces what differs. The keyboard's focus goes to the new element with the same data-key.
export function refill(parent, children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  const fresh = children.filter(Boolean);
  const old = [...parent.childNodes];
  for (const [i, child] of fresh.entries()) {
    if (old[i]) grow(old[i], child);
    if (!old[i]) parent.append(child);
    else if (!old[i].isEqualNode(child)) old[i].replaceWith(child);
  }
  for (const spare of old.slice(fresh.length)) spare.remove();
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

// marked gives text as children, with the first finds of needle marked, also where JSON has put backslashes in it.
export function marked(text, needle) {
  if (!needle) return [text];
  const forms = [JSON.stringify(needle).slice(1, -1), needle].map((form) => form.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const parts = text.split(new RegExp(`(${forms.join("|")})`, "iu"));
  const rest = parts.splice(1000).join("");
  return [...parts.map((part, i) => (i % 2 ? el("mark", {}, part) : part)), rest];
}

export function diffLines(text, needle) {
  return text.replace(/\n$/, "").split("\n").map((line, i) => {
    const content = marked(`${line}\n`, needle);
    if (line.startsWith("@@") || (i < 2 && /^(---|\+\+\+) /.test(line))) return el("span", { class: "hunk" }, content);
    return el({ "+": "ins", "-": "del" }[line[0]] ?? "span", {}, content);
  });
}

// byName puts h2 before h10.
export const byName = new Intl.Collator("en", { numeric: true }).compare;

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const timeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const localTime = (time) => timeFormat.format(new Date(time));

export function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) time.textContent = localTime(time.dateTime);
}

// sayStale says why the page may be out of date, or with no text that it no longer is. Meanwhile its states lose their colours.
export function sayStale(text) {
  say(byId("connection"), text);
  document.body.classList.toggle("stale", Boolean(text));
}
