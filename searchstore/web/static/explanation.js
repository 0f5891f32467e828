// Why a hit scores what it does: the parts side by side, and then every step of each.

import { navigate } from "./address.js";
import { element, link, muted, number, table } from "./common.js";

const COLORS = 8;
const TOLERANCE = 1e-6;
const NORM = "norm = 1 − b + b · length / average length";
const BM25 = `gain = tf · (k1 + 1) / (tf + k1 · norm), where ${NORM}`;
const USUAL_IDF = "idf = ln(1 + (N − df + 0.5) / (df + 0.5))";
const FORMULAS = {
  bm25f: [`tf = Σ weight · count / norm over the fields, where each has its own ${NORM}`, "gain = tf · (k1 + 1) / (tf + k1)", USUAL_IDF],
  bm25: [BM25, USUAL_IDF],
  atire: [BM25, "idf = ln(N / df)"],
  robertson: [BM25, "idf = max(0, ln((N − df + 0.5) / (df + 0.5)))"],
  bm25l: [`gain = (k1 + 1) · (tf / norm + 0.5) / (k1 + tf / norm + 0.5), where ${NORM}`, "idf = ln((N + 1) / (df + 0.5))"],
  bm25plus: [`gain = 1 + tf · (k1 + 1) / (tf + k1 · norm), where ${NORM}`, "idf = ln((N + 1) / df)"],
  tfidf: ["gain = tf / length", "idf = ln(N / df)"],
};

// A term has the same colour in every hit of a search.
const colors = new Map();

export const forgetColors = () => colors.clear();

function colorOf(term) {
  if (!colors.has(term)) colors.set(term, `color-${colors.size % COLORS}`);
  return colors.get(term);
}

const dot = (color) => element("i", { className: `dot ${color}` });

export function explanation({ score, children, terms, signals, reasons, missing, ignored }, listedScore, query) {
  if (!query.q.trim()) return [muted("No word was searched for, so nothing is scored.")];
  const hasChanged = reasons.length > 0 || Math.abs(score - listedScore) > TOLERANCE * Math.max(1, score);
  const changed =
    hasChanged &&
    element("p", { className: "notice" }, "The score has changed since this search; this is how it stands now. ", link("Search again", () => navigate({})));
  if (reasons.length) return [changed, muted(`It is no longer a hit: ${reasons.join("; ")}.`)];
  if (!children.length) return [muted("No word was searched for, so nothing is scored.")];

  const parts = [
    ...terms.map(({ term, score: value }) => ({ name: term, value, color: colorOf(term) })),
    ...signals.map(({ description, value }) => ({ name: description, value, color: "color-signal" })),
  ];
  const isShared = query.prefix || query.fuzzy || terms.some(({ kind }) => kind !== "as typed");
  const notes = [
    isShared && "A word and the terms that stand in for it, such as its completions, take the df of the commonest among them.",
    query.prefix && "The last word counts as half typed until you press Enter.",
    missing.length > 0 && `Not in this document: ${missing.join(", ")}.`,
    ignored.length > 0 && `Ignored as stop words: ${ignored.join(", ")}.`,
  ].filter(Boolean);
  const steps = children.map((each, n) => step(each, dot(parts[n].color)));
  return [
    changed,
    element("div", { className: "bar" }, ...parts.map((each) => segment(each, score))),
    sums(terms, signals, score),
    notes.length > 0 && muted(notes.join(" ")),
    element("ul", { className: "steps" }, ...steps),
    terms.length > 0 && element("ul", { className: "formulas muted" }, ...formulas(query).map((each) => element("li", {}, each))),
  ];
}

const formulas = ({ model, k1, b }) => [
  ...(model === "bm25f" ? [] : ["tf = Σ weight · count over the fields"]),
  ...FORMULAS[model],
  ...(k1 === undefined ? [] : [`k1 = ${k1}, b = ${b}`]),
];

function segment({ name, value, color }, score) {
  const node = element("span", { className: color, title: `${name}: ${number(value)}` }, name);
  node.style.flexGrow = (1000 * value) / score || 1;
  return node;
}

function sums(terms, signals, score) {
  // Where meaning counts too, one more factor scales every term down to the words' share of the score.
  const scaleOf = ({ idf, gain, boost, score: adds }) => (idf * gain * boost ? adds / (idf * gain * boost) : 1);
  const scales = terms.map(scaleOf).filter((each) => Math.abs(each - 1) > TOLERANCE).slice(0, 1);
  const factors = ["tf", "df", "idf", "gain", "boost", ...scales.map(() => "scale")];
  const termRow = ({ term, word, kind, tf, doc_freq, idf, gain, boost, score: adds }) => [
    element("span", {}, dot(colorOf(term)), term, kind !== "as typed" && element("small", {}, `${word}: ${kind}`)),
    ...[tf, doc_freq, idf, gain, boost, ...scales, adds],
  ];
  const blanks = factors.map(() => "");
  const signalRow = ({ description, value }) => [element("span", {}, dot("color-signal"), description), ...blanks, value];
  const rows = [...terms.map(termRow), ...signals.map(signalRow), ["score", ...blanks, score]];
  const node = table(["part", ...factors, "adds"], rows, number);
  // A signal's name takes the room of the factors that it lacks, or a phone would wrap it word by word.
  for (const { cells } of [...node.querySelector("tbody").rows].slice(terms.length)) {
    cells[0].colSpan = 1 + factors.length;
    for (const blank of [...cells].slice(1, -1)) blank.remove();
  }
  return node;
}

function step({ value, description, children }, marker) {
  const line = element("div", {}, element("span", {}, marker, description), element("span", { className: "value" }, number(value)));
  return element("li", {}, line, children.length > 0 && element("ul", {}, ...children.map((each) => step(each))));
}
