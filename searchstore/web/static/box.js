// The search box and its switches. While the address has `typing`, the last word may be half typed.

import { refine, state } from "./address.js";
import { $, onSubmit } from "./common.js";

const TYPING_PAUSE_MS = 80;
const SAME_SEARCH_MS = 2000;
const SWITCHES = ["all", "fuzzy", "plain"];

let pending;
let composing = false;
let lastTyped = -Infinity;

export function startBox() {
  $("q").oninput = () => {
    clearTimeout(pending);
    pending = setTimeout(() => search(true), TYPING_PAUSE_MS);
  };
  $("q").addEventListener("compositionstart", () => (composing = true));
  $("q").addEventListener("compositionend", () => (composing = false));
  onSubmit($("box"), () => search(false));
  for (const name of SWITCHES) $(name).onchange = () => refine({ [name]: $(name).checked && "1" });
}

// Each search gets one entry in the history, however many keystrokes it took.
function search(typing) {
  clearTimeout(pending);
  pending = null;
  const [q, before] = [$("q").value, state().get("q") ?? ""];
  if (typing && q === before) return;
  // An input method rewrites the last syllable as it goes.
  const lengthens = q.length >= before.length && q.startsWith(before.slice(0, -1));
  const shortens = before.startsWith(q.slice(0, -1)) && performance.now() - lastTyped < SAME_SEARCH_MS;
  lastTyped = performance.now();
  refine({ q, typing: typing && "1" }, { replace: state().has("typing") && (lengthens || shortens) });
}

// Shows the address in the box, and returns the parameters that say what matches.
export function showBox() {
  const now = state();
  const q = now.get("q") ?? "";
  // Writing to the box would break off the syllable that an input method is composing.
  if (!pending && !composing && $("q").value !== q) $("q").value = q;
  for (const name of SWITCHES) $(name).checked = now.has(name);
  document.title = q ? `${q} – searchstore` : "searchstore";
  const match = now.has("all") ? "all" : "any";
  return { q, match, prefix: now.has("typing"), fuzzy: now.has("fuzzy"), plain: now.has("plain") };
}
