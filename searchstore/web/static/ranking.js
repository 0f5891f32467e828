// What orders the hits: the sort keys, the model and its parameters, a boost, and the share of meaning.

import { refine, state } from "./address.js";
import { $, offer } from "./common.js";
import { drawCurve } from "./curves.js";
import { nameOf } from "./filters.js";
import { api, loader, store } from "./server.js";

const USUAL = { k1: 1.2, b: 0.75, together: 0.2, exact: 1 };
const RECENCY_DAYS = 30;
const DIRECTIONS = { number: ["lowest first", "highest first"], date: ["oldest first", "newest first"], label: ["A to Z", "Z to A"] };
const MEANINGS = [["", "as the store prefers"], ["0", "words only"], ["0.25", "mostly words"], ["0.5", "half and half"], ["0.75", "mostly meaning"], ["1", "meaning only"]];

const loadCurves = loader($("saturation"));
let drawn;

const parametersOf = (model) => ({ bm25f: Object.keys(USUAL), tfidf: [] })[model] ?? ["k1", "b"];

export function startRanking() {
  $("ranking-panel").open = ["model", "boost", ...Object.keys(USUAL)].some((name) => state().has(name));
  for (const name of Object.keys(USUAL)) $(name).oninput = () => refine({ [name]: $(name).value }, { replace: true });
  for (const name of ["model", "boost", "meaning"]) $(name).onchange = () => refine({ [name]: $(name).value });
  $("sort").onchange = $("then").onchange = () => refine({ sort: $("sort").value && [$("sort").value, $("then").value] });
  $("reset").onclick = () => refine(Object.fromEntries(["model", "boost", ...Object.keys(USUAL)].map((name) => [name, ""])));
}

export function showSort() {
  const sort = state().getAll("sort");
  const orders = store.keys.flatMap(({ key, kind }) => DIRECTIONS[kind].map((way, n) => [n ? `-${key}` : key, `${nameOf(key)}, ${way}`]));
  offer($("sort"), [["", "best match"], ...orders], sort[0] ?? "");
  offer($("then"), [["", "best match"], ...orders], sort[1] ?? "");
  $("then").parentElement.hidden = !sort.length;
  return sort;
}

// Shows the address in the controls, and returns the parameters that say how to score.
export function showRanking() {
  const now = state();
  const model = { model: now.get("model") ?? store.model.name };
  offer($("model"), store.models.map((name) => [name, name]), model.model);
  for (const [name, usual] of Object.entries(USUAL)) {
    const value = now.get(name) ?? store.model[name] ?? usual;
    $(name).disabled = !parametersOf(model.model).includes(name);
    $(name).value = $(`${name}-value`).value = value;
    if (!$(name).disabled) model[name] = value;
  }
  if (drawn !== JSON.stringify(model)) {
    drawn = JSON.stringify(model);
    const draw = (curves) => Object.entries(curves).forEach(([name, points]) => drawCurve($(name), points));
    loadCurves((signal) => api("curves", model, { signal }), draw, () => (drawn = null));
  }
  const boosts = store.keys
    .filter(({ kind }) => kind !== "label")
    .map(({ key, kind }) => (kind === "date" ? [`recency:${key},days=${RECENCY_DAYS}`, `recent ${key}`] : [`popularity:${key}`, `high ${key}`]));
  offer($("boost"), [["", "nothing"], ...boosts], now.get("boost") ?? "");
  offer($("meaning"), MEANINGS, now.get("meaning") ?? "");
  $("meaning").parentElement.hidden = !store.has_embedder;
  // The moment goes with the search, so that a hit is explained by the very numbers that ranked it.
  const moment = `,now=${new Date().toISOString().slice(0, "2027-01-31T23:59".length)}`;
  const boost = now.get("boost");
  return { ...model, boost: boost?.startsWith("recency:") ? boost + moment : boost, meaning: now.get("meaning") };
}
