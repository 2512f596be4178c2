// The lists of jobs and of hosts, which the server draws and this keeps fresh.
import { byId, localiseTimes, refill } from "./dom.js";

const listing = byId("listing");
const filter = byId("narrow");

function prepare(root) {
  localiseTimes(root);
  const words = filter?.value.toLowerCase().split(/\s+/) ?? [];
  for (const row of root.querySelectorAll("tbody tr")) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

function show(page) {
  const fresh = page.getElementById("listing");
  prepare(fresh);
  const [rows, freshRows] = [listing, fresh].map((root) => root.querySelector("tbody"));
  if (rows && freshRows && listing.children.length === fresh.children.length) {
    refill(rows, [...freshRows.children]);
    listing.querySelector(".more")?.replaceChildren(...fresh.querySelector(".more").children);
  } else {
    refill(listing, [...fresh.children]);
  }
  byId("tally")?.replaceWith(page.getElementById("tally"));
}

// XMLHttpRequest parses a page where fetch would need DOMParser, which the content policy forbids.
function refresh() {
  const again = () => setTimeout(refresh, listing.dataset.refresh * 1000);
  if (document.hidden || document.activeElement.closest(".more")) return again();
  const request = new XMLHttpRequest();
  request.open("GET", location.href);
  request.responseType = "document";
  request.timeout = 30000;
  request.onload = () => {
    if (request.status === 200) show(request.response);
    else if (request.status === 401 || request.status === 403) location.reload();
  };
  request.onloadend = again;
  request.send();
}

prepare(listing);
filter?.addEventListener("input", () => prepare(listing));
setTimeout(refresh, listing.dataset.refresh * 1000);
