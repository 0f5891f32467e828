// The search view: the box, the hits, the filters and the model.

import { $, api, button, element, loader, navigate, number, onSubmit, state } from "./common.js";
import { drawCurve } from "./curves.js";
import { hitItem } from "./hit.js";

const PAGE_SIZE = 10;
const FACET_KEYS = 4;
const FACET_VALUES = 8;
const TYPING_PAUSE_MS = 80;
const SWITCHES = ["all", "fuzzy", "plain"];

const loadResults = loader($("results"));
const loadSql = loader($("ranking-sql"));
const loadCurves = loader($("saturation"));
let setup;
let typing;
let composing = false;

const refine = (changes, how) => navigate({ ...changes, page: "" }, how);
const page = () => Math.max(1, parseInt(state().get("page")) || 1);

export function startSearch(given) {
  setup = given;
  $("model").append(...setup.models.map((name) => element("option", {}, name)));
  const typed = (how) => {
    clearTimeout(typing);
    typing = null;
    refine({ q: $("q").value }, how);
  };
  $("q").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(typed, TYPING_PAUSE_MS, { replace: state().has("q") });
  };
  $("q").addEventListener("compositionstart", () => (composing = true));
  $("q").addEventListener("compositionend", () => (composing = false));
  onSubmit($("box"), () => typed({ replace: true }));
  for (const name of SWITCHES) $(name).onchange = () => refine({ [name]: $(name).checked && "1" });
  for (const name of ["k1", "b"]) $(name).oninput = () => refine({ [name]: $(name).value }, { replace: true });
  $("model").onchange = () => refine({ model: $("model").value });
  $("show-sql").onclick = () => navigate({ sql: !state().has("sql") && "1" }, { replace: true });
  $("previous").onclick = () => turnTo(page() - 1);
  $("next").onclick = () => turnTo(page() + 1);
  onSubmit($("add-filter"), () => {
    if ($("filter").value.trim()) toggleFilter($("filter").value.trim());
    $("filter").value = "";
  });
  addEventListener("keydown", moveFocus);
}

export function showSearch() {
  const now = state();
  const q = now.get("q") ?? "";
  // Writing to the box would break off the syllable that an input method is composing.
  if (!typing && !composing && $("q").value !== q) $("q").value = q;
  for (const name of SWITCHES) $(name).checked = now.has(name);
  document.title = q ? `${q} – searchstore` : "searchstore";
  const model = showModel(now);
  const where = now.getAll("where");
  $("filters").replaceChildren(...where.map((each) => button("chip", () => toggleFilter(each), `${each} ✕`)));

  const match = now.has("all") ? "all" : "any";
  const query = { q, where, match, prefix: true, fuzzy: now.has("fuzzy"), plain: now.has("plain"), ...model };
  const paged = { ...query, limit: PAGE_SIZE, offset: (page() - 1) * PAGE_SIZE };
  const facet = setup.facets.slice(0, FACET_KEYS);
  loadResults(
    (signal) => api("search", { ...paged, facet }, { signal }),
    (results) => showResults(results, query),
    (error) => showResults({ hits: [], facets: {}, excluded: [], error }, query),
  );
  $("show-sql").ariaExpanded = String(now.has("sql"));
  $("ranking-sql").hidden = !now.has("sql");
  if (now.has("sql")) {
    loadSql((signal) => api("search/sql", paged, { signal }), ({ sql }) => $("ranking-sql").replaceChildren(sql));
  }
}

function showModel(now) {
  const model = { model: now.get("model") ?? setup.model.name };
  $("model").value = model.model;
  for (const [name, usual] of [["k1", 1.2], ["b", 0.75]]) {
    const value = now.get(name) ?? setup.model[name] ?? usual;
    $(name).disabled = model.model === "tfidf";
    $(name).value = $(`${name}-value`).value = value;
    if (!$(name).disabled) model[name] = value;
  }
  const draw = (curves) => Object.entries(curves).forEach(([name, points]) => drawCurve($(name), points));
  if (showModel.drawn !== (showModel.drawn = JSON.stringify(model))) {
    loadCurves((signal) => api("curves", model, { signal }), draw, () => (showModel.drawn = null));
  }
  return model;
}

function showResults({ hits, total, facets, suggestion, excluded, error }, query) {
  const asked = Boolean(query.q.trim() || query.where.length);
  $("error").hidden = !error;
  $("error").textContent = error?.message ?? "";
  $("welcome").hidden = asked || Boolean(error);
  const count = total ? `${number(total)} result${total === 1 ? "" : "s"}` : "No results";
  const respell = () => refine({ q: suggestion });
  $("summary").replaceChildren(
    ...[
      asked && !error && element("strong", {}, count),
      excluded.length > 0 && element("span", { className: "muted" }, `Excluded: ${excluded.join(", ")}`),
      suggestion && element("span", {}, "Did you mean ", button("link", respell, suggestion), "?"),
    ].filter(Boolean),
  );
  const opened = new Set([...$("hits").querySelectorAll("details[open]")].map((each) => each.dataset.id));
  const first = (page() - 1) * PAGE_SIZE + 1;
  $("hits").replaceChildren(...hits.map((hit, n) => hitItem(hit, first + n, query, opened.has(hit.id))));
  $("facets").replaceChildren(...Object.entries(facets).flatMap(([key, counts]) => facetItems(key, counts, query.where)));
  const pages = Math.ceil((total ?? 0) / PAGE_SIZE);
  $("pages").hidden = pages < 2 && page() === 1;
  $("page").textContent = `Page ${number(page())} of ${number(pages)}`;
  $("previous").disabled = page() === 1;
  $("next").disabled = page() >= pages;
}

function facetItems(key, counts, where) {
  const values = Object.entries(counts).sort((a, b) => b[1] - a[1]).slice(0, FACET_VALUES);
  const items = values.map(([value, count]) => {
    const simple = !/[=!<>{]/.test(key) && !/^$|^[\s"=]|\s$/.test(value);
    const filter = simple ? `${key}=${value}` : JSON.stringify({ [key]: value });
    const item = button("facet", () => toggleFilter(filter), element("span", {}, value || "(empty)"), number(count));
    return Object.assign(item, { ariaPressed: String(where.includes(filter)) });
  });
  return items.length ? [element("h3", {}, key), ...items] : [];
}

function toggleFilter(filter) {
  const where = state().getAll("where");
  refine({ where: where.includes(filter) ? where.filter((each) => each !== filter) : [...where, filter] });
}

function turnTo(wanted) {
  navigate({ page: wanted > 1 && wanted });
  scrollTo(0, 0);
}

function moveFocus(event) {
  if (event.isComposing || $("view-search").hidden) return;
  const stops = [$("q"), ...$("hits").querySelectorAll("summary")];
  const at = stops.indexOf(event.target);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const toBox = event.key === "/" && !event.target.matches("input, textarea");
  const target = toBox ? stops[0] : at >= 0 && stops[at + step];
  if (!target) return;
  event.preventDefault();
  target.focus();
}
