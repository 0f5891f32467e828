// The list of hits. Each opens into its document, with the reasons for its score beside that.

import { $, button, element, marked, markedList, redraw } from "./common.js";
import { explanation, forgetColors } from "./explanation.js";
import { reader } from "./reader.js";
import { api, loader } from "./server.js";

// The panels of the open hits, by id. They outlast a change of ranking, and a visit to another page.
const opened = new Map();
let words;

export function showHits(hits, firstRank, matching, query) {
  if (words !== query.q) {
    words = query.q;
    opened.clear();
    forgetColors();
  }
  // An element forgets how far it was scrolled when it is moved.
  const scrolled = [...$("hits").querySelectorAll(".document")].map((each) => [each, each.scrollTop]);
  redraw($("hits"), ...hits.map((hit, n) => hitItem(hit, firstRank + n, matching, query)));
  for (const [each, top] of scrolled) each.scrollTop = top;
}

function hitItem({ id, score, heading, place, snippet, values }, rank, matching, query) {
  const value = ([key, items]) => element("span", {}, element("span", { className: "muted" }, key), " ", ...markedList(items));
  const summary = element(
    "summary",
    { key: `hit ${id}` },
    element(
      "span",
      { className: "heading" },
      element("span", { className: "rank" }, String(rank)),
      element("strong", {}, marked(heading)),
      element("span", { className: "score" }, query.q.trim() ? score.toFixed(3) : ""),
    ),
    place.length > 0 && element("span", { className: "place muted" }, place.join(" › ")),
    snippet && element("span", { className: "snippet" }, marked(snippet)),
    values.length > 0 && element("span", { className: "values" }, ...values.map(value)),
  );
  const details = element("details", { className: "card", open: opened.has(id) }, summary);
  const open = () => {
    if (!opened.has(id)) opened.set(id, panel(id));
    details.append(opened.get(id).node);
    opened.get(id).update({ score, matching, query });
  };
  if (details.open) open();
  details.ontoggle = () => {
    if (!details.isConnected) return;
    if (details.open && !opened.has(id)) open();
    if (details.open) return;
    opened.get(id)?.node.remove();
    opened.delete(id);
  };
  return element("li", {}, details);
}

function panel(id) {
  const [text, why] = [reader(id), element("div", { className: "why" })];
  const loadWhy = loader(why);
  const areas = { Document: text.node, "Why this score": why };
  let current = "Document";
  let search;
  const tabs = Object.keys(areas).map((name) => button({ key: `${name} ${id}` }, () => show(name), name));

  function show(name) {
    current = name;
    for (const tab of tabs) {
      tab.ariaPressed = String(tab.textContent === name);
      areas[tab.textContent].hidden = tab.textContent !== name;
    }
    const { score, matching, query } = search;
    if (areas[name] !== why) return text.update(matching);
    loadWhy((signal) => api("explain", { ...query, id }, { signal }), (answer) => redraw(why, ...explanation(answer, score, query)));
  }

  return {
    node: element("div", { className: "panel" }, element("div", { className: "tabs" }, ...tabs), text.node, why),
    update(latest) {
      search = latest;
      show(current);
    },
  };
}
