import { $, api, navigate, number, onSubmit, state } from "./common.js";
import { showInspect, startInspect } from "./inspect.js";
import { showSearch, startSearch } from "./search.js";

const VIEWS = { search: showSearch, inspect: showInspect };

function show() {
  const current = state().get("view") === "inspect" ? "inspect" : "search";
  for (const view of Object.keys(VIEWS)) {
    $(`view-${view}`).hidden = view !== current;
    $(`tab-${view}`).ariaPressed = String(view === current);
  }
  VIEWS[current]();
}

async function start() {
  let setup;
  try {
    setup = await api("setup");
  } catch (error) {
    $("login").hidden = error.status !== 401;
    $("failure").hidden = error.status === 401 && !sessionStorage.getItem("token");
    $("failure").textContent = error.status === 401 ? "That is not the token." : error.message;
    return;
  }
  $("login").hidden = $("failure").hidden = true;
  $("store").textContent = `${setup.name} · ${number(setup.documents)} documents`;
  $("tab-search").onclick = () => navigate({ view: "" });
  $("tab-inspect").onclick = () => navigate({ view: "inspect" });
  startSearch(setup);
  startInspect(setup);
  addEventListener("navigated", show);
  addEventListener("popstate", show);
  show();
  $("q").focus();
}

onSubmit($("login"), () => {
  sessionStorage.setItem("token", $("token").value);
  start();
});
start();
