// What both views need. Text only ever reaches the page as text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

export const button = (className, onclick, ...children) =>
  element("button", { type: "button", className, onclick }, ...children);

export const number = (value, digits = 3) => value.toLocaleString("en", { maximumFractionDigits: digits });

export function table(columns, rows) {
  const cell = (value) =>
    typeof value === "number"
      ? element("td", { className: "number" }, number(value, 4))
      : element("td", {}, value ?? "NULL");
  const heading = (name, n) => element("th", { className: typeof rows[0]?.[n] === "number" ? "number" : "" }, name);
  const head = element("thead", {}, element("tr", {}, ...columns.map(heading)));
  const body = element("tbody", {}, ...rows.map((row) => element("tr", {}, ...row.map(cell))));
  return element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, head, body));
}

export async function api(path, parameters = {}, { signal, body } = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    for (const each of [value ?? []].flat()) query.append(name, each);
  }
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const request = { signal, headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
  const response = await fetch(`/api/${path}?${query}`, request).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.detail ?? `The server answered ${response.status}.`), { status: response.status });
}

// Gives a function that loads something for `area`. A newer call cancels the older, whose reply is never shown.
export function loader(area) {
  let latest;
  const showError = (error) => area.replaceChildren(element("p", { className: "error", role: "alert" }, error.message));
  return async (load, show, fail = showError) => {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    area.ariaBusy = "true";
    const [answer, error] = await load(signal).then((value) => [value], (reason) => [undefined, reason]);
    if (signal.aborted) return;
    area.ariaBusy = "false";
    if (error) fail(error);
    else show(answer);
  };
}

// The address is the state.
export const state = () => new URLSearchParams(location.search);

export function navigate(changes, { replace = false } = {}) {
  const next = state();
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const each of [value].flat()) if (each || each === 0) next.append(name, each);
  }
  history[replace ? "replaceState" : "pushState"](null, "", String(next) ? `?${next}` : location.pathname);
  dispatchEvent(new Event("navigated"));
}

export function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}
