// The filters in force. A typed one is a `where` in the address, and one picked from a facet is a `pick`.

import { refine, state, toggle } from "./address.js";
import { $, button, element, onSubmit, redraw, written } from "./common.js";
import { api, loader, parse } from "./server.js";

const loadWarnings = loader($("filter-error"));

export const pickOf = (key, condition) => JSON.stringify([key, condition]);

export const nameOf = (key) => key.replace(/^_file\./, "file ");

export function labelOf(condition) {
  if (condition.$eq === null) return "(no value)";
  if ("$eq" in condition) return written(condition.$eq) || "(empty)";
  const { $gte: low, $lt: below, $lte: high } = condition;
  if (low === undefined) return below === undefined ? `up to ${written(high)}` : `under ${written(below)}`;
  if (/^\d{4}-01-01$/.test(low) && high === low.replace("01-01", "12-31")) return low.slice(0, 4);
  if (below !== undefined) return `${written(low)} to under ${written(below)}`;
  return high === undefined ? `${written(low)} or more` : `${written(low)} to ${written(high)}`;
}

// One that was damaged in a shared link is passed over.
export function picks() {
  return state().getAll("pick").flatMap((text) => {
    try {
      const [key, condition] = parse(text);
      return [{ text, key, condition, label: labelOf(condition) }];
    } catch {
      return [];
    }
  });
}

export function startFilters() {
  $("filter").oninput = () => showWarnings([]);
  onSubmit($("add-filter"), () => {
    const where = $("filter").value.trim();
    if (!where) return;
    const apply = (warnings) => {
      if (warnings.length) return showWarnings(warnings);
      $("filter").value = "";
      refine({ where: [...new Set([...state().getAll("where"), where])] });
    };
    loadWarnings((signal) => api("page/warnings", { where }, { signal }), apply, (error) => showWarnings([error.message]));
  });
}

export function showWarnings(warnings) {
  $("filter").ariaInvalid = String(warnings.length > 0);
  redraw($("filter-error"), ...warnings.map((each) => element("p", { className: "error" }, each)));
}

// Shows a chip for each filter, and returns them as the API takes them. Any one of a key's picks is enough.
export function showFilters() {
  const [typed, picked] = [state().getAll("where"), picks()];
  const chip = (label, name, value) => {
    const remove = ({ detail: clicks }) => {
      toggle(name, value);
      if (!clicks) $("filter").focus();
    };
    return button({ className: "chip", key: value, ariaLabel: `Remove the filter ${label}` }, remove, `${label} ✕`);
  };
  redraw(
    $("filters"),
    ...typed.map((each) => chip(each, "where", each)),
    ...picked.map(({ key, label, text }) => chip(`${nameOf(key)}: ${label}`, "pick", text)),
  );
  const anyOf = (key) => ({ [key]: { $or: picked.filter((each) => each.key === key).map((each) => each.condition) } });
  return [...typed, ...[...new Set(picked.map((each) => each.key))].map((key) => JSON.stringify(anyOf(key)))];
}
