// The search view: it asks for results, and says what was found and what to try next.

import { navigate, refine, state } from "./address.js";
import { showBox, startBox } from "./box.js";
import { $, copyButton, counted, element, link, number, redraw } from "./common.js";
import { facetParameters, showFacets, startFacets } from "./facets.js";
import { showFilters, showWarnings, startFilters } from "./filters.js";
import { showHits } from "./hits.js";
import { runInConsole } from "./inspect.js";
import { showRanking, showSort, startRanking } from "./ranking.js";
import { api, loader, store } from "./server.js";

const PAGE_SIZE = 10;
const NOTHING = { hits: [], total: 0, facets: {}, extremes: {}, excluded: [], warnings: [] };

const loadResults = loader($("results"));
const loadSql = loader($("ranking-sql"));

const page = () => Math.min(1e8, Math.max(1, parseInt(state().get("page")) || 1));

export function startSearch() {
  for (const start of [startBox, startFilters, startFacets, startRanking]) start();
  $("show-sql").onclick = () => navigate({ sql: !state().has("sql") && "1" }, { replace: true });
  $("browse").onclick = () => refine({ sort: "id" });
  $("refresh").onclick = () => navigate({});
  $("previous").onclick = () => turnTo(page() - 1);
  $("next").onclick = () => turnTo(page() + 1);
  addEventListener("keydown", moveFocus);
}

export function showSearch() {
  const [matching, sort] = [showBox(), showSort()];
  const query = { ...matching, where: showFilters(), ...showRanking(), sort };
  const paged = { ...query, limit: PAGE_SIZE, offset: (page() - 1) * PAGE_SIZE };
  loadResults(
    (signal) => api("page/results", { ...paged, facet: facetParameters() }, { signal }),
    (results) => showResults(results, paged, matching, query),
    (error) => showResults({ ...NOTHING, error }, paged, matching, query),
  );
  $("show-sql").hidden = store.scoped;
  $("show-sql").ariaExpanded = String(state().has("sql"));
  $("ranking-sql").hidden = !state().has("sql");
  if (state().has("sql")) loadSql((signal) => api("search/sql", paged, { signal }), showSql);
}

// The list is not redrawn under someone who is using it.
export function showStoreChanged() {
  const isInUse = $("hits").querySelector("details[open]") || document.activeElement.matches("#facets input, #filter");
  if (isInUse) $("changed").hidden = false;
  else showSearch();
}

function showSql({ sql }) {
  const actions = element("p", { className: "actions" }, copyButton("Copy", sql), store.console && link("Run in the console", () => runInConsole(sql)));
  redraw($("ranking-sql"), actions, element("pre", { tabIndex: 0 }, sql));
}

function showResults(results, paged, matching, query) {
  const { error, total } = results;
  const pages = Math.max(1, Math.ceil(total / PAGE_SIZE));
  if (!error && page() > pages) return navigate({ page: pages > 1 && pages }, { replace: true });
  const asked = Boolean(paged.q.trim() || paged.where.length || paged.sort.length);
  $("changed").hidden = true;
  $("error").hidden = !error;
  $("error").textContent = error?.message ?? "";
  $("empty").hidden = store.documents > 0;
  $("welcome").hidden = asked || Boolean(error) || !store.documents;
  $("order").hidden = !total;
  redraw($("summary"), ...(asked && !error && store.documents ? summary(results, query) : []));
  if (!$("filter").value) showWarnings(results.warnings);
  showFacets(results.facets, results.extremes, total > 0);
  showHits(results.hits, paged.offset + 1, matching, query);
  $("pages").hidden = pages < 2;
  $("page").textContent = `Page ${number(page())} of ${number(pages)}`;
  $("previous").disabled = page() === 1;
  $("next").disabled = page() >= pages;
}

function summary({ total, total_is_exact, suggestion, excluded }, { q, where, match, prefix, fuzzy, meaning }) {
  const offer = (text, changes) =>
    link(text, ({ detail: clicks }) => {
      refine(changes);
      if (!clicks) $("q").focus();
    });
  const wordsFailed = !total && Boolean(q.trim());
  return [
    element("strong", {}, total ? `${total_is_exact ? "" : "At least "}${counted(total, "result")}` : "No results"),
    excluded.length > 0 && element("span", { className: "muted" }, `Excluded: ${excluded.join(", ")}`),
    suggestion && element("span", {}, "Did you mean ", offer(suggestion, { q: suggestion, typing: "" }), "?"),
    (wordsFailed || suggestion) && !fuzzy && offer("Try allowing typos", { fuzzy: "1" }),
    wordsFailed && !prefix && offer("Complete the last word", { typing: "1" }),
    wordsFailed && match === "all" && offer("Match any word", { all: "" }),
    wordsFailed && store.has_embedder && meaning === "0" && offer("Search by meaning too", { meaning: "" }),
    !total && where.length > 0 && offer("Remove the filters", { where: "", pick: "" }),
  ];
}

function turnTo(wanted) {
  navigate({ page: wanted > 1 && wanted });
  $("results").focus({ preventScroll: true });
  $("results").scrollIntoView();
}

function moveFocus(event) {
  if (event.isComposing || $("view-search").hidden) return;
  const stops = [$("q"), ...$("hits").querySelectorAll("summary")];
  const at = event.target === $("results") ? 0 : stops.indexOf(event.target);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const toBox = event.key === "/" && !event.target.matches("input, textarea");
  const target = toBox ? stops[0] : at >= 0 && stops[at + step];
  if (!target) return;
  event.preventDefault();
  target.focus();
}
