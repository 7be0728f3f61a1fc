// Health in one line, and under it whatever else is wrong.

import { $, h, render } from "./dom.js";
import { flip } from "./widgets.js";

const WORDS = {
  ok: "Healthy",
  attention: "Needs attention",
  paused: "Paused",
  stalled: "Stalled",
  stopped: "Stopped",
  unknown: "Unknown",
};

const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", part) : part));

function remedy({ code, fix }) {
  if (!fix) return null;
  const review = ["keys_held", "topic_held", "dead", "retrying"].includes(code);
  return h(
    "div.remedy",
    fix.startsWith("aftercommit ") ? h("code", fix) : h("span", withCode(fix)),
    review && h("a.button.small", { href: "#parked" }, "Review"),
    ["paused", "stopped"].includes(code) &&
      h("button.small", { type: "button", onclick: () => flip("resume", {}) }, "Resume"),
  );
}

// The other pages keep to the one line.
export function showHealth(status, inFull) {
  const [worst, ...others] = status.problems;
  $("#health").className = `health ${status.health}`;
  render(
    $("#health"),
    h(
      "div.problem",
      h("p", h("strong.verdict", { role: "status" }, WORDS[status.health]), " ", withCode(status.summary)),
      inFull && Boolean(worst) && remedy(worst),
      !inFull && others.length > 0 && h("a", { href: "#overview" }, `${others.length} more`),
    ),
    inFull && others.map((each) => h("div.problem.further", h("p", withCode(each.message)), remedy(each))),
  );
  const mark = status.health === "ok" ? "" : `${WORDS[status.health]} · `;
  document.title = `${mark}${status.source ? `${status.source} · ` : ""}Aftercommit`;
}
