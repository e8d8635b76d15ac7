// The sentences that the page opens with.

import { byId, element, fill } from "./dom.js";
import { go } from "./state.js";
/** @import { Finding } from "./types.js" */

/** @param {Finding} finding @param {number} index */
function findingItem({ text, isFatal, measure, method }, index) {
  const show = () =>
    go({
      tab: "",
      measure: measure ?? "",
      search: `^${method}$`,
      zoom: "",
      focus: "",
      group: "",
      thread: "",
      labels: "",
    });
  const link = method !== null && element("button", { id: `finding-${index}`, onclick: show }, "Show");
  return element("li", { className: isFatal ? "fatal" : "" }, text, link);
}

/** @param {Finding[]} findings */
export function drawFindings(findings) {
  fill(byId("findings"), ...findings.map(findingItem));
  byId("findings").hidden = findings.length === 0;
}
