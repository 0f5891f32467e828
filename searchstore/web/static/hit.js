// One hit, which opens into the reasons for its rank.

import { api, element, loader, number, table } from "./common.js";

const COLORS = 6;

export function hitItem({ id, score, document: stored, snippet }, rank, query, open) {
  const title = [stored.title, stored.name].find((each) => typeof each === "string" && each);
  const place = stored._file ? `${stored._file.name}:${snippet.line}` : id;
  const isTitle = snippet.text === title;
  const heading = element(
    "span",
    { className: "heading" },
    element("span", { className: "rank" }, String(rank)),
    element("strong", {}, ...(isTitle ? marked(snippet) : [title ?? place])),
    element("span", { className: "muted place" }, title ? place : ""),
    element("span", { className: "score" }, score.toFixed(3)),
  );
  const passage = !isTitle && element("span", { className: "snippet" }, ...marked(snippet));
  const why = element("div", { className: "why" });
  const details = element("details", { className: "card" }, element("summary", {}, heading, passage), why);
  const load = loader(why);
  details.dataset.id = id;
  details.ontoggle = () => {
    if (!details.open) return;
    load((signal) => api("explain", { ...query, id }, { signal }), (verdict) => why.replaceChildren(...reasons(verdict, stored)));
  };
  details.open = open;
  return element("li", {}, details);
}

function marked({ text, spans, cut }) {
  const characters = [...text]; // The offsets count code points, and JavaScript's indexes do not.
  const pieces = [cut[0] ? "… " : ""];
  let at = 0;
  for (const [start, end] of spans) {
    pieces.push(characters.slice(at, start).join(""), element("mark", {}, characters.slice(start, end).join("")));
    at = end;
  }
  return [...pieces, characters.slice(at).join(""), cut[1] ? " …" : ""];
}

function reasons({ terms, length, average_length, missing, ignored }, stored) {
  const segments = terms.map(({ term, score }, n) => {
    const segment = element("span", { className: `color-${n % COLORS}`, title: `${term}: ${number(score)}` }, term);
    segment.style.flexGrow = score * 1000 || 1;
    return segment;
  });
  const rows = terms.map((each, n) => [
    element("span", {}, element("i", { className: `dot color-${n % COLORS}` }), each.term),
    Object.entries(each.field_freqs).map(([field, count]) => `${field} ×${count}`).join(", "),
    ...[each.tf, each.doc_freq, each.idf, each.boost, each.score],
  ]);
  const notes = [
    `Length ${number(length)}, against an average of ${number(average_length, 1)}.`,
    missing.length ? `Not in this document: ${missing.join(", ")}.` : "",
    ignored.length ? `Ignored as stop words: ${ignored.join(", ")}.` : "",
  ];
  return [
    ...(terms.length ? [element("div", { className: "bar" }, ...segments)] : []),
    ...(terms.length ? [table(["term", "found in", "tf", "df", "idf", "boost", "adds"], rows)] : []),
    element("p", { className: "muted" }, notes.join(" ")),
    element("pre", { tabIndex: 0 }, JSON.stringify(stored, null, 2)),
  ];
}
