// What operators have changed.

import { call } from "./api.js";
import { $, h } from "./dom.js";
import { empty, load, panel, table, time } from "./widgets.js";

function gist({ change, events, topics, ...rest }) {
  const names = topics ?? events?.map((event) => event.id);
  if (!names) return change ?? JSON.stringify(rest);
  return names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
}

function results(rows) {
  if (!rows.length) return empty("No operator has changed anything");
  const columns = [
    ["Action", "name", (row) => [h("strong", row.action), h("small", gist(row.detail))]],
    ["Who", "text", (row) => [row.actor, h("small", `as ${row.role}`)]],
    ["When", "number", (row) => time(row.at)],
  ];
  return panel("The latest actions", null, table(rows, (row) => row.at, columns));
}

export const showAudit = () => load($("#audit"), () => call("audit"), results);
