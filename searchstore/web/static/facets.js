// The facets: which keys are counted, and their values and ranges to pick from.

import { navigate, refine, state, toggle } from "./address.js";
import { $, button, element, link, number, offer, onSubmit, redraw, written } from "./common.js";
import { labelOf, nameOf, pickOf, picks } from "./filters.js";
import { store } from "./server.js";

const USUAL_FACETS = 16;
const USUAL_RANGES = 4;
const FIRST_VALUES = 6;
const MORE_VALUES = 50;

// How many values to list, for each facet that has been expanded.
const expanded = new Map();
let wereCounted = false;

const valuesListed = (key) => expanded.get(key) ?? FIRST_VALUES;
const edgesOf = (key) => store.keys.find((each) => each.key === key)?.ranges ?? [];
const yearsOf = (key) => store.keys.find((each) => each.key === key)?.years ?? [];
const picksOf = (key) => picks().filter((each) => each.key === key);

function shownKeys() {
  const ranged = store.keys.filter((each) => each.ranges.length || each.years?.length).map((each) => each.key);
  const listed = [...store.facets, "_file.format"].filter((key) => store.keys.some((each) => each.key === key) && !ranged.includes(key));
  const usual = [...ranged.slice(0, USUAL_RANGES), ...listed.slice(0, USUAL_FACETS)];
  const hidden = state().getAll("hide");
  return [...new Set([...usual, ...state().getAll("facet")])].filter((key) => !hidden.includes(key));
}

function choose(key, shown) {
  const others = (name) => state().getAll(name).filter((each) => each !== key);
  navigate({ facet: [...others("facet"), shown && key], hide: [...others("hide"), !shown && key] }, { replace: true });
}

export function startFacets() {
  onSubmit($("facet-form"), () => $("add-facet").value && choose($("add-facet").value, true));
  $("facet-panel").open = !matchMedia("(max-width: 760px)").matches;
  $("facet-panel").ontoggle = () => $("facet-panel").open && !wereCounted && navigate({});
}

// A count reads every match, so a closed panel asks for none. One value more than is listed tells whether there are more.
export function facetParameters() {
  wereCounted = $("facet-panel").open;
  const how = (key) => (edgesOf(key).length ? `ranges=${edgesOf(key).join(":")}` : `limit=${valuesListed(key) + 1}`);
  return wereCounted ? shownKeys().filter((key) => !yearsOf(key).length).map((key) => `${key},multi,${how(key)}`) : [];
}

export function showFacets(facets, extremes, hasHits) {
  const shown = shownKeys();
  const others = store.keys.filter(({ key }) => !shown.includes(key)).map(({ key }) => [key, nameOf(key)]);
  offer($("add-facet"), [["", "Add a facet…"], ...others], "");
  $("facet-form").hidden = !others.length;
  const isCounted = (key) => Object.hasOwn(facets, key) && facets[key].some(([, count]) => count);
  const hasDates = (key) => yearsOf(key).length > 0 && (hasHits || picksOf(key).length > 0);
  const counted = shown.filter((key) => isCounted(key) || hasDates(key) || picksOf(key).length > 0);
  redraw($("facets"), ...counted.map((key) => facet(key, Object.hasOwn(facets, key) ? facets[key] : [], extremes[key])));
}

function facet(key, counts, extremes) {
  const hide = () => {
    choose(key, false);
    $("facet-panel").firstElementChild.focus();
  };
  const heading = element("h3", {}, nameOf(key), button({ className: "link", ariaLabel: `Hide the facet ${nameOf(key)}` }, hide, "✕"));
  const items = yearsOf(key).length ? dates(key) : edgesOf(key).length ? ranges(key, counts, extremes) : values(key, counts);
  return element("div", { role: "group", ariaLabel: nameOf(key) }, heading, ...items);
}

function item(key, condition, count) {
  const pick = pickOf(key, condition);
  const ariaPressed = String(state().getAll("pick").includes(pick));
  const label = element("span", { title: labelOf(condition) }, labelOf(condition));
  const isOffered = count !== 0 || ariaPressed === "true";
  return isOffered && button({ className: "facet", key: pick, ariaPressed }, () => toggle("pick", pick), label, count !== undefined && number(count));
}

function values(key, counts) {
  const listed = valuesListed(key);
  const list = (count) => {
    expanded.set(key, count);
    navigate({});
  };
  const resize =
    counts.length > listed
      ? link("Show more", () => list(listed + MORE_VALUES), `more ${key}`)
      : counts.length > FIRST_VALUES && link("Show fewer", () => list(FIRST_VALUES), `more ${key}`);
  const tickedBelow = ([value], n) => n < listed || state().getAll("pick").includes(pickOf(key, { $eq: value }));
  const uncounted = picksOf(key).filter(({ text }) => !counts.some(([value]) => pickOf(key, { $eq: value }) === text));
  return [
    ...counts.filter(tickedBelow).map(([value, count]) => item(key, { $eq: value }, count)),
    ...uncounted.map(({ condition }) => item(key, condition)),
    resize,
  ];
}

function ranges(key, counts, extremes) {
  const edges = edgesOf(key);
  return [...counts.map(([, count], n) => item(key, { $gte: edges[n - 1], $lt: edges[n] }, count)), rangeForm(key, "number", extremes)];
}

function dates(key) {
  return [...yearsOf(key).map((year) => item(key, { $gte: `${year}-01-01`, $lte: `${year}-12-31` })), rangeForm(key, "date")];
}

// The boxes show the range in force, so that setting one end keeps the other.
function rangeForm(key, type, extremes = []) {
  const [only, ...more] = picksOf(key);
  const { $gte, $lte, $lt } = only && !more.length ? only.condition : {};
  const bound = (name, n) =>
    element("input", {
      type,
      step: "any",
      key: `${name} ${key}`,
      ariaLabel: `${name} ${key}`,
      value: written([$gte, $lte ?? $lt][n] ?? ""),
      placeholder: written(extremes[n] ?? ""),
    });
  const [low, high] = ["Lowest", "Highest"].map(bound);
  const form = element("form", { className: `inline ${type}` }, low, high, element("button", { key: `set ${key}` }, "Set"));
  onSubmit(form, () => {
    const [from, to] = [low, high].map((input) => (!input.value ? undefined : type === "date" ? input.value : input.valueAsNumber));
    const others = picks().filter((each) => each.key !== key).map((each) => each.text);
    refine({ pick: [...others, (low.value || high.value) && pickOf(key, { $gte: from, [to === $lt ? "$lt" : "$lte"]: to })] });
  });
  return form;
}
