// Starts the page, asks for a token when the server wants one, and notices when the store changes.

import { navigate, state } from "./address.js";
import { $, counted, onSubmit } from "./common.js";
import { refreshInspect, showInspect, startInspect } from "./inspect.js";
import { showSearch, showStoreChanged, startSearch } from "./search.js";
import { api, connection, store } from "./server.js";

const VIEWS = { search: showSearch, inspect: showInspect };
const POLL_MS = 3000;

let started = false;

function show() {
  if (!started || !$("login").hidden) return;
  const current = state().get("view") === "inspect" ? "inspect" : "search";
  for (const view of Object.keys(VIEWS)) {
    $(`view-${view}`).hidden = view !== current;
    $(`tab-${view}`).ariaPressed = String(view === current);
  }
  VIEWS[current]();
}

async function readSetup() {
  Object.assign(store, await api("setup"));
  $("store").textContent = `${store.name} · ${counted(store.documents, "document")}`;
}

function showFailure(message) {
  $("failure").hidden = !message;
  $("failure").textContent = message;
}

async function connect() {
  try {
    await readSetup();
  } catch (error) {
    if (error.status !== 401) showFailure(error.message);
    if (connection.isLost) setTimeout(connect, POLL_MS);
    return;
  }
  $("login").hidden = true;
  showFailure("");
  if (!started) {
    started = true;
    startSearch();
    startInspect();
    setTimeout(poll, POLL_MS);
  }
  show();
  $("q").focus();
}

function askForToken() {
  if (sessionStorage.getItem("token")) showFailure("That is not the token.");
  sessionStorage.removeItem("token");
  for (const view of Object.keys(VIEWS)) $(`view-${view}`).hidden = true;
  $("login").hidden = false;
  $("token").select();
  $("token").focus();
}

async function noticeChange() {
  if (document.hidden || !$("login").hidden || (await api("page/version")) === store.version) return;
  await readSetup();
  if ($("view-search").hidden) refreshInspect();
  else showStoreChanged();
}

async function poll() {
  // A server that has gone is reported by the next thing that the user asks of it, which is asked again once it is back.
  const wasAway = connection.isLost;
  await noticeChange().catch(() => {});
  if (wasAway && !connection.isLost) show();
  setTimeout(poll, POLL_MS);
}

$("tab-search").onclick = () => navigate({ view: "" });
$("tab-inspect").onclick = () => navigate({ view: "inspect" });
addEventListener("navigated", show);
addEventListener("popstate", show);
addEventListener("unauthorized", askForToken);
onSubmit($("login"), () => {
  sessionStorage.setItem("token", $("token").value.trim());
  connect();
});
connect();
