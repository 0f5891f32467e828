// A document as text, scrolled to the match.

import { copyButton, element, link, marked, markedList, redraw } from "./common.js";
import { api, loader, store } from "./server.js";

export function reader(id) {
  const node = element("div", { className: "reader" });
  const load = loader(node);
  const view = { whole: false, json: false };
  let matching;
  let shown;

  function update(latest) {
    matching = latest;
    const wanted = JSON.stringify([matching, view, store.version]);
    if (wanted === shown) return;
    const show = (reading) => {
      shown = wanted;
      draw(reading);
    };
    shown = null;
    load((signal) => api("page/reading", { ...matching, id, whole: view.whole }, { signal }), show);
  }

  function switchOf(name, turnOn, turnOff) {
    const flip = () => {
      view[name] = !view[name];
      update(matching);
    };
    return link(view[name] ? turnOff : turnOn, flip, `${name} ${id}`);
  }

  function draw({ values, passages, first_mark, has_more, path, document: stored }) {
    const value = ([key, items]) => [element("dt", {}, key), element("dd", {}, ...markedList(items))];
    const passage = (each) => element("p", { className: each.id === id && passages.length > 1 ? "current" : "" }, marked(each));
    const contents = view.json
      ? [element("pre", {}, JSON.stringify(stored, null, 2))]
      : [...passages.map(passage), values.length > 0 && element("dl", {}, ...values.flatMap(value))];
    const text = element("div", { className: "document", tabIndex: 0, role: "region", ariaLabel: "The document" }, ...contents);
    const actions = element(
      "p",
      { className: "actions" },
      !view.json && (has_more || view.whole) && switchOf("whole", `Read the whole ${path ? "file" : "document"}`, "Only this passage"),
      switchOf("json", "Show JSON", "Show text"),
      copyButton(path ? "Copy the path" : "Copy the id", path ?? id),
      element("span", { className: "muted" }, path ?? id),
      view.whole && has_more && element("span", { className: "muted" }, "It is too long to show whole, so these are the nearest passages."),
    );
    redraw(node, text, actions);
    const own = text.querySelector(".current") ?? text.querySelector("p");
    const match = own?.querySelectorAll("mark")[first_mark] ?? own ?? text.querySelector("mark");
    if (match) text.scrollTop = match.offsetTop - text.clientHeight / 3;
  }

  return { node, update };
}
