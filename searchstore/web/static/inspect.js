// The inspect view: statistics, a term's postings and the SQL console.

import { navigate, state } from "./address.js";
import { $, button, counted, element, link, muted, number, onSubmit, redraw, table, written } from "./common.js";
import { api, loader, store } from "./server.js";

const FIRST_POSTINGS = 100;
const LONGEST_KEPT = 1_000_000;
const MOST_POSTINGS = 10_000;

const loadStats = loader($("stats"));
const loadTerm = loader($("term"));
const loadRows = loader($("rows"));
let countedVersion;

const examples = (prefix) => ({
  "Commonest terms": `SELECT term, doc_freq\nFROM ${prefix}terms\nORDER BY doc_freq DESC\nLIMIT 20`,
  "Longest documents": `SELECT key, length\nFROM ${prefix}documents\nORDER BY length DESC\nLIMIT 20`,
  "One term's postings": `SELECT key, field, term_freq\nFROM ${prefix}named_postings\nWHERE term = (SELECT term FROM ${prefix}terms WHERE doc_freq > 1 LIMIT 1)`,
  "Keys to filter on": `SELECT key, count(*) AS uses\nFROM ${prefix}attributes\nGROUP BY key`,
});

export function runInConsole(sql) {
  $("sql").value = sql;
  navigate({ view: "inspect" });
  $("sql").focus();
  runSql();
}

export function startInspect() {
  const known = Object.entries(examples(store.table_prefix));
  $("examples").append(...known.map(([name, sql]) => button({ className: "chip" }, () => runInConsole(sql), name)));
  $("sql").value = sessionStorage.getItem("statement") ?? known[0][1];
  $("sql").oninput = keepStatement;
  $("sql").onkeydown = (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && runSql());
  onSubmit($("sql-form"), runSql);
  onSubmit($("term-form"), () => navigate({ word: $("word").value }));
}

export function showInspect() {
  $("console").hidden = !store.console;
  $("term-form").parentElement.hidden = store.scoped;
  $("word").value = state().get("word") ?? "";
  refreshInspect();
}

export function refreshInspect() {
  refreshStats();
  lookUp(state().get("word") ?? "", FIRST_POSTINGS);
}

// The statistics count every posting, so they are read once for each version of the store.
function refreshStats() {
  const { version } = store;
  const show = (stats) => {
    countedVersion = version;
    showStats(stats);
  };
  if (countedVersion !== version) loadStats((signal) => api("stats", {}, { signal }), show);
}

function lookUp(word, limit) {
  loadTerm(async (signal) => word && api("term", { word, limit }, { signal }), (found) => showTerm(found, word, limit));
}

function showStats({ fields, model, sources, embedder, ...plain }) {
  const listed = (object) => Object.entries(object).map(([name, value]) => `${name} ${value}`).join(", ");
  const { name, ...parameters } = model;
  const figures = Object.entries({
    ...plain,
    fields: listed(fields) || "none yet",
    model: `${name} ${listed(parameters)}`,
    embedder: embedder ?? "none",
    synced_sources: Object.keys(sources).length,
  });
  const figure = ([label, value]) =>
    element(
      "div",
      {},
      element("dt", {}, label.replace("_", " ")),
      element("dd", { className: typeof value }, typeof value === "number" ? number(value, 1) : written(value)),
    );
  $("stats").replaceChildren(element("dl", {}, ...figures.map(figure)));
}

function showTerm(found, word, limit) {
  const more = (term) => limit < MOST_POSTINGS && link("Show more", () => lookUp(word, limit * 10), term);
  const describe = ({ term, doc_freq, idf, postings }) => [
    element("p", {}, element("strong", {}, term), ` is in ${counted(doc_freq, "document")}; idf ${number(idf)}`),
    postings.length === limit && muted(`These are the ${number(limit)} postings of highest frequency. `, more(term)),
    postings.length > 0 && table(["id", "field", "term_freq", "length"], postings.map(Object.values)),
  ];
  redraw($("term"), ...(found ? [found, ...found.others].flatMap(describe) : []));
}

// A statement can be too long for the address, so it outlasts a reload in the tab's storage.
function keepStatement() {
  sessionStorage.setItem("statement", $("sql").value.slice(0, LONGEST_KEPT));
}

function runSql() {
  keepStatement();
  loadRows(
    (signal) => api("sql", {}, { signal, body: { sql: $("sql").value } }),
    ({ columns, rows, truncated }) => {
      redraw($("rows"), muted(`${truncated ? "The first " : ""}${counted(rows.length, "row")}`), table(columns, rows));
      $("rows").scrollIntoView({ block: "nearest" });
    },
  );
}
