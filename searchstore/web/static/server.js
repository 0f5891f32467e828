// Requests to the server.

import { element } from "./common.js";

// An integer that a double cannot hold keeps its digits.
export const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    /^-?\d+$/.test(context?.source) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value,
  );

// A header holds bytes, and `fetch` refuses any character beyond them.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

export async function api(path, parameters = {}, { signal, body } = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    for (const each of [value ?? []].flat()) query.append(name, each);
  }
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${asBytes(token)}` }) };
  const request = { signal, headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
  const response = await fetch(`/api/${path}?${query}`, request).catch(() => {
    connection.isLost ||= !signal?.aborted;
    throw new Error("The server does not answer. Is it still running?");
  });
  connection.isLost = false;
  if (response.ok) return parse(await response.text());
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `The server answered ${response.status}.`), { status: response.status });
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

export const connection = { isLost: false };

// What /api/setup last said about the store.
export const store = {};
