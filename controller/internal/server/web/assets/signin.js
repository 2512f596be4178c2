// A link's secret follows its #. Spending it takes a press, so that no preview or other site can.
import { byId } from "./dom.js";

// How long the page that somebody wanted waits for them to fetch a link.
const wantedFor = 15 * 60 * 1000;
const form = byId("by-link");

// This page stands in for the one that was asked for. The server never saw its #, and a link may open in another tab.
function rememberWanted() {
  const address = location.pathname + location.search + location.hash;
  const provider = byId("by-oidc");
  if (provider) provider.search = new URLSearchParams({ next: address });
  localStorage.setItem("wanted", JSON.stringify({ address, path: location.pathname, until: Date.now() + wantedFor }));
}

// A link to a job leads to that job, whatever was wanted before.
function recallWanted() {
  const wanted = JSON.parse(localStorage.getItem("wanted"));
  const named = new URLSearchParams(location.search).get("next");
  if (wanted?.until > Date.now() && (!named || named === wanted.path)) form.elements.next.value = wanted.address;
  localStorage.removeItem("wanted");
}

function offerLink() {
  if (!/^#\w+$/.test(location.hash)) return;
  form.elements.link.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  form.hidden = false;
  byId("ways").hidden = true;
  form.querySelector("button").focus();
}

// A second press would drop the answer that has the session, and find the link spent.
form.addEventListener("submit", () => {
  form.querySelector("button").disabled = true;
  recallWanted();
});

const begin = location.pathname.startsWith("/signin") ? offerLink : rememberWanted;
begin();
addEventListener("hashchange", begin);
