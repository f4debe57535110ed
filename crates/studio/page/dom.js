// Makes elements. Text is only ever added as text, never as markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  const kept = children.flat().filter((child) => child !== false && child !== null && child !== undefined);
  parent.replaceChildren(...kept.map((child) => (child instanceof Node ? child : String(child))));
}

/**
 * A function is a listener for the event of its name.
 * @template {Element} T
 * @param {T} made
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function furnished(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      made.addEventListener(name, value);
    } else if (value !== false && value !== null && value !== undefined) {
      made.setAttribute(name, String(value));
    }
  }
  fill(made, ...children);
  return made;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return furnished(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return furnished(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} heading
 * @param {(Child | Child[])[]} children
 */
export function section(heading, ...children) {
  return html("section", { "aria-label": heading }, html("h2", {}, heading), ...children);
}

/**
 * @param {number | string} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${BigInt(count).toLocaleString("en")} ${noun}${String(count) === "1" ? "" : "s"}`;
}

/** @param {unknown} error */
export function explained(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Runs the work one at a time. Calls that come meanwhile are merged into one.
 * @param {() => Promise<void>} work
 */
export function merged(work) {
  /** @type {Promise<void>} */
  let latest = Promise.resolve();
  let isWaiting = false;
  return () => {
    if (!isWaiting) {
      isWaiting = true;
      latest = latest.catch(() => {}).then(() => {
        isWaiting = false;
        return work();
      });
    }
    return latest;
  };
}

/**
 * Keeps the focus on the control of the same name, or position, while the children are replaced.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function refill(parent, ...children) {
  const controls = () => [...parent.querySelectorAll("button, a")].filter((own) => own instanceof HTMLElement);
  const position = controls().findIndex((own) => own === document.activeElement);
  const name = document.activeElement?.textContent;
  fill(parent, ...children);
  if (position >= 0) {
    const all = controls();
    (all.find((own) => own.textContent === name && name) ?? all[Math.min(position, all.length - 1)])?.focus({ preventScroll: true });
  }
}
