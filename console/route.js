// Addresses. All that selects a view is after the #, so the server has one page to serve.

/** @returns {Route} */
export function currentRoute() {
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  // The names of objects need no escapes, so one that has any is simply not found.
  return { path: path.split("/"), query: new URLSearchParams(query.join("?")) };
}

/** @param {string} path @param {Record<string, string | undefined>} query Empty values are left out. */
export function href(path, query = {}) {
  const stated = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return `#/${path}${stated.length ? "?" : ""}${new URLSearchParams(stated)}`;
}

/**
 * Records a page's own state in the address, without opening the page again.
 * @param {Record<string, string>} values
 */
export function remember(values) {
  const { path, query } = currentRoute();
  history.replaceState(null, "", href(path.join("/"), { ...Object.fromEntries(query), ...values }));
}
