// Building the page. Text only ever reaches it as text nodes.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.filter((child) => child !== null && child !== undefined && child !== false);

export function element(tag, { key, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  if (key) node.dataset.key = key;
  node.append(...present(children));
  return node;
}

export const button = (properties, onclick, ...children) =>
  element("button", { type: "button", onclick, ...properties }, ...children);

export const link = (text, onclick, key = text) => button({ className: "link", key }, onclick, text);

export const muted = (...children) => element("p", { className: "muted" }, ...children);

// Replaces an area's contents. The focus moves to the new element that has the same `key` as the one that held it.
export function redraw(area, ...children) {
  const key = area.contains(document.activeElement) && document.activeElement.dataset.key;
  area.replaceChildren(...present(children));
  if (key) [...area.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus({ preventScroll: true });
}

// Gives a select its options, as pairs of a value and a label. An open list is left alone unless they differ.
export function offer(select, options, value) {
  if (!options.some(([each]) => each === value)) options = [...options, [value, value]];
  if (select.dataset.options !== JSON.stringify(options)) {
    select.dataset.options = JSON.stringify(options);
    select.replaceChildren(...options.map(([each, label]) => new Option(label, each)));
  }
  select.value = value;
}

export const number = (value, digits = 3) =>
  value.toLocaleString("en", value && Math.abs(value) < 0.01 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: digits });

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// A stored value, digit for digit.
export const written = (value) => value?.rawJSON ?? (typeof value === "object" ? JSON.stringify(value) : String(value));

export function table(columns, rows, format = written) {
  const isNumber = (value) => typeof value === "number" || Boolean(value?.rawJSON);
  const cell = (value) =>
    isNumber(value)
      ? element("td", { className: "number" }, format(value))
      : element("td", {}, value instanceof Node ? value : written(value ?? "NULL"));
  const heading = (name, n) => element("th", { className: isNumber(rows[0]?.[n]) ? "number" : "" }, name);
  const head = element("thead", {}, element("tr", {}, ...columns.map(heading)));
  const body = element("tbody", {}, ...rows.map((row) => element("tr", {}, ...row.map(cell))));
  return element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, head, body));
}

export function marked({ text, spans, cut }) {
  // A form feed parts the pages of a file, and a browser would draw it as a box.
  const characters = [...text.replaceAll("\f", "\n")]; // The offsets count code points, and JavaScript's indexes do not.
  const piece = (start, end) => characters.slice(start, end).join("");
  const node = element("span", {}, cut[0] && "… ");
  let at = 0;
  for (const [start, end] of spans) {
    node.append(piece(at, start), element("mark", {}, piece(start, end)));
    at = end;
  }
  node.append(piece(at), cut[1] ? " …" : "");
  return node;
}

export const markedList = (snippets) => snippets.flatMap((each, n) => [n > 0 && ", ", marked(each)]);

// A browser offers the clipboard only on loopback and over TLS.
export function copyButton(label, text) {
  const copy = ({ target }) =>
    navigator.clipboard.writeText(text).then(
      () => (target.textContent = "Copied"),
      () => (target.textContent = "The browser refused to copy"),
    );
  return Boolean(navigator.clipboard) && link(label, copy);
}

export function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}
