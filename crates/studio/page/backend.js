// Asks the studio's server. A report has no server, and carries the answers with it.

const carried = document.getElementById("answers");

/** @type {any} */
const answers = carried && JSON.parse(carried.textContent ?? "");

export const isReport = carried !== null;

/**
 * @param {string} question
 * @param {any} details
 */
function lookUp(question, details) {
  const tour = answers.tours?.[details.key?.number];
  switch (question) {
    case "news":
      return { version: 0, check: answers.check && { ...answers.check, version: 0 }, log: answers.log ? 0 : null };
    case "offers":
      return { views: [], playable: [], can_run: false };
    case "tour":
      return tour;
    case "scene":
      return tour?.scenes[details.step];
    case "talk":
      return answers.talks[details.talk];
    default:
      return answers[question];
  }
}

/**
 * @param {string} path
 * @param {BodyInit} body
 * @returns {Promise<any>}
 */
export async function post(path, body) {
  const response = await fetch(path, { method: "POST", body }).catch(() => {
    throw new Error("the studio does not answer; it may have been stopped");
  });
  if (!response.ok) {
    throw new Error((await response.text()).trim());
  }
  return response.json();
}

/**
 * @param {string} question
 * @param {object} details
 * @returns {Promise<any>}
 */
export async function ask(question, details = {}) {
  return isReport
    ? (lookUp(question, details) ?? Promise.reject(new Error("the report does not have this")))
    : post("ask", JSON.stringify({ ask: question, ...details }));
}
