// The inspect view: statistics, a term's postings and the SQL console.

import { $, api, button, element, loader, navigate, number, onSubmit, state, table } from "./common.js";

const loadStats = loader($("stats"));
const loadTerm = loader($("term"));
const loadRows = loader($("rows"));

const examples = (prefix) => ({
  "Commonest terms": `SELECT term, doc_freq\nFROM ${prefix}terms\nORDER BY doc_freq DESC\nLIMIT 20`,
  "Longest documents": `SELECT key, length\nFROM ${prefix}documents\nORDER BY length DESC\nLIMIT 20`,
  "One term's postings": `SELECT key, field, term_freq\nFROM ${prefix}named_postings\nWHERE term = (SELECT term FROM ${prefix}terms WHERE doc_freq > 1 LIMIT 1)`,
  "Keys to filter on": `SELECT key, count(*) AS uses\nFROM ${prefix}attributes\nGROUP BY key`,
});

export function startInspect(setup) {
  const known = Object.entries(examples(setup.table_prefix));
  const use = (sql) => {
    $("sql").value = sql;
    runSql();
  };
  $("console").hidden = !setup.console;
  $("examples").append(...known.map(([name, sql]) => button("chip", () => use(sql), name)));
  $("sql").value = known[0][1];
  $("sql").onkeydown = (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && runSql());
  onSubmit($("sql-form"), runSql);
  onSubmit($("term-form"), () => navigate({ word: $("word").value }));
}

export function showInspect() {
  loadStats((signal) => api("stats", {}, { signal }), showStats);
  const word = ($("word").value = state().get("word") ?? "");
  loadTerm(async (signal) => word && api("term", { word }, { signal }), showTerm);
}

function showStats({ fields, model, ...plain }) {
  const listed = (object) => Object.entries(object).map(([name, value]) => `${name} ${value}`).join(", ");
  const { name, ...parameters } = model;
  const figures = Object.entries({ ...plain, fields: listed(fields), model: `${name} ${listed(parameters)}` });
  const figure = ([label, value]) =>
    element(
      "div",
      {},
      element("dt", {}, label.replace("_", " ")),
      element("dd", { className: typeof value }, typeof value === "number" ? number(value, 1) : value),
    );
  $("stats").replaceChildren(element("dl", {}, ...figures.map(figure)));
}

function showTerm(found) {
  const describe = ({ term, doc_freq, idf, postings }) => [
    element("p", {}, element("strong", {}, term), ` is in ${number(doc_freq)} documents; idf ${number(idf)}`),
    postings.length ? table(["id", "field", "term_freq", "length"], postings.map(Object.values)) : "",
  ];
  $("term").replaceChildren(...(found ? [found, ...found.others].flatMap(describe) : []));
}

function runSql() {
  loadRows(
    (signal) => api("sql", {}, { signal, body: { sql: $("sql").value } }),
    ({ columns, rows, truncated }) => {
      const count = `${truncated ? "The first " : ""}${number(rows.length)} row${rows.length === 1 ? "" : "s"}`;
      $("rows").replaceChildren(element("p", { className: "muted" }, count), table(columns, rows));
    },
  );
}
