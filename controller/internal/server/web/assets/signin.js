// A link's secret follows its #. Spending it takes a press, so that no preview or other site can.
import { byId } from "./dom.js";

function offerLink() {
  if (!/^#\w+$/.test(location.hash)) return;
  const form = byId("by-link");
  form.elements.link.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  form.hidden = false;
  byId("ways").hidden = true;
  form.querySelector("button").focus();
}

offerLink();
addEventListener("hashchange", offerLink);
