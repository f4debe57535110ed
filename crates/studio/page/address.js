// All that says what is shown is in the address, so that a reload or a link shows the same.

/** @typedef {Record<string, string | number | null | undefined>} Changes */

/** @param {string} name */
export function setting(name) {
  return new URLSearchParams(location.hash.slice(1)).get(name);
}

/**
 * The address with these changes. A null removes its setting.
 * @param {Changes} changes
 */
export function addressWith(changes) {
  const all = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value === null || value === undefined || value === "") {
      all.delete(name);
    } else {
      all.set(name, String(value));
    }
  }
  return `#${all}`;
}

/**
 * Goes there, in a way that the back button undoes.
 * @param {Changes} changes
 */
export function visit(changes) {
  location.hash = addressWith(changes);
}

/**
 * Notes a small move, which the page has already shown.
 * @param {Changes} changes
 */
export function remember(changes) {
  history.replaceState(null, "", addressWith(changes));
}
