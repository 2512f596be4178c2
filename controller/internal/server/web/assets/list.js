// Pages that the server draws. This keeps their listing fresh, if they have one.
import { describe, post } from "./api.js";
import { byId, localiseTimes, localTime, refill, say, sayStale } from "./dom.js";

const listing = byId("listing");
const filter = byId("narrow");
const hostStates = ["reachable", "unreachable", "degraded", "unchecked"];
const checking = new Set();
let heard = Date.now();
let timer, request;

// A state is matched whole, since "unreachable" holds "reachable".
function matches({ dataset }, word) {
  if (hostStates.includes(word)) return dataset.is === word;
  return dataset.is.startsWith(word) || dataset.words.toLowerCase().includes(word);
}

function narrow(root) {
  if (!filter) return;
  const words = filter.value.toLowerCase().split(/\s+/);
  const rows = [...root.querySelectorAll("tbody tr")];
  for (const row of rows) row.hidden = !words.every((word) => matches(row, word));
  byId("no-match").hidden = !rows.length || rows.some((row) => !row.hidden);
}

function markChecking(root) {
  for (const button of root.querySelectorAll("button")) if (checking.has(button.value)) button.textContent = "Checking…";
}

async function checkHost(host) {
  if (checking.has(host)) return;
  checking.add(host);
  markChecking(listing);
  try {
    await post("/hosts/check", { host });
    say(byId("trouble"), "");
  } catch (error) {
    say(byId("trouble"), `${host} was not checked: ${describe(error)}.`);
  }
  checking.delete(host);
  refresh();
}

function show(page) {
  const fresh = page.getElementById("listing");
  localiseTimes(fresh);
  narrow(fresh);
  markChecking(fresh);
  const [rows, freshRows] = [listing, fresh].map((root) => root.querySelector("tbody"));
  if (rows && freshRows && listing.matches(".card") && listing.children.length === fresh.children.length) {
    refill(rows, [...freshRows.children]);
    listing.querySelector(".more")?.replaceChildren(...fresh.querySelector(".more").children);
  } else {
    refill(listing, [...fresh.children]);
  }
  if (byId("tally")) refill(byId("tally"), [...page.getElementById("tally").childNodes]);
  heard = Date.now();
  sayStale("");
}

const sayCutOff = () => sayStale(`The server can't be reached, so this list is as of ${localTime(heard)}. Trying again…`);

function refreshSoon() {
  clearTimeout(timer);
  timer = setTimeout(refresh, listing.dataset.refresh * 1000);
}

// XMLHttpRequest parses a page where fetch would need DOMParser, which the content policy forbids.
function refresh() {
  if (document.hidden || document.activeElement.closest(".more")) return refreshSoon();
  request?.abort();
  clearTimeout(timer);
  request = new XMLHttpRequest();
  request.open("GET", listing.dataset.source ?? location.href);
  request.responseType = "document";
  request.timeout = 10000;
  request.onload = () => {
    if (request.status === 401 || request.status === 403) location.reload();
    else if (request.status === 200 && request.response?.getElementById("listing")) show(request.response);
    else sayCutOff();
  };
  request.onerror = sayCutOff;
  request.ontimeout = sayCutOff;
  request.onloadend = refreshSoon;
  request.send();
}

// The filter is in the address, so that a link, a sign-in and Back all keep it.
if (filter) filter.value = new URLSearchParams(location.search).get("filter") ?? "";
filter?.addEventListener("input", () => {
  narrow(listing);
  const address = new URL(location);
  if (filter.value) address.searchParams.set("filter", filter.value);
  else address.searchParams.delete("filter");
  history.replaceState(null, "", address);
});
localiseTimes(document);
if (listing?.dataset.refresh) {
  listing.addEventListener("click", ({ target }) => target.matches("button[value]") && checkHost(target.value));
  addEventListener("offline", sayCutOff);
  addEventListener("online", refresh);
  document.addEventListener("visibilitychange", refresh);
  narrow(listing);
  refreshSoon();
}
