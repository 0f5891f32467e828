// The address holds the page's state, so a search can be reloaded, shared and gone back to.

export const state = () => new URLSearchParams(location.search);

export function navigate(changes, { replace = false } = {}) {
  const next = state();
  for (const [name, value] of Object.entries(changes)) {
    const values = [value].flat().filter((each) => each || each === 0);
    if (String(values) === String(next.getAll(name))) continue;
    next.delete(name);
    for (const each of values) next.append(name, each);
  }
  const isSame = String(next) === String(state());
  history[replace || isSame ? "replaceState" : "pushState"](null, "", String(next) ? `?${next}` : location.pathname);
  dispatchEvent(new Event("navigated"));
}

// Changes the search, which then begins at its first page.
export const refine = (changes, how) => navigate({ ...changes, page: "" }, how);

export function toggle(name, value) {
  const values = state().getAll(name);
  refine({ [name]: values.includes(value) ? values.filter((each) => each !== value) : [...values, value] });
}
