// Event search, with each event's story.

import { call } from "./api.js";
import { $, h } from "./dom.js";
import { counted, duration } from "./format.js";
import { badge, contents, empty, keyOf, load, time, tone } from "./widgets.js";

const PAGE = 50;

const identity = (event) => JSON.stringify([event.topic, event.id, event.at, event.replay, event.resend]);

async function search() {
  const { text, field, ...rest } = Object.fromEntries(new FormData($("#search")));
  const filter = Object.fromEntries(Object.entries(rest).map(([k, v]) => [k, v.trim()]).filter(([, v]) => v));
  const fields = field ? [field] : ["id", "key", "subject", "type"];
  const filters = text.trim() ? fields.map((name) => ({ ...filter, [name]: text.trim() })) : [filter];
  const answers = await Promise.all(filters.map((each) => call("events", each)));
  const events = [...new Map(answers.flatMap((a) => a.events).map((event) => [identity(event), event])).values()];
  return {
    events: events.sort((a, b) => Date.parse(b.at) - Date.parse(a.at)).slice(0, PAGE),
    more: events.length > PAGE || answers.some((a) => a.more),
    complete: answers.every((a) => a.complete),
  };
}

function step(each, began) {
  const elapsed = (Date.parse(each.at) - Date.parse(began)) / 1000;
  const name = each.step.replaceAll("_", " ");
  return h(
    `li.${tone(each.step)}`,
    h("p", h("strong", name[0].toUpperCase() + name.slice(1)), each.subscription && ` in ${each.subscription}`),
    h("small", time(each.at, true), elapsed > 0 && ` · +${duration(elapsed)}`),
    each.subscription && h("small", `partition ${each.partition}, offset ${each.offset}, ${counted(each.attempts, "attempt")}`),
    each.detail && h("small", each.detail),
  );
}

function row(event, alone) {
  const troubles = new Set(event.story.filter((each) => each.subscription && tone(each.step) !== "good").map((each) => each.step));
  return h(
    "details.row",
    { "data-key": identity(event) + alone, open: alone },
    h(
      "summary",
      h("span.when", time(event.at, true)),
      h("span.what", h("strong", event.type ?? event.id), h("small", event.topic)),
      h("code.key", keyOf(event) ?? "no key"),
      h("span.marks", Boolean(event.replay ?? event.resend) && badge("replay"), badge(event.state), [...troubles].map(badge)),
    ),
    h("div.more", h("ol.story", { "aria-label": "Story" }, event.story.map((each) => step(each, event.at))), contents(event)),
  );
}

function results({ events, more, complete }) {
  const unfinished = !complete && "Time ran out before everything was searched; aftercommit events searches for longer.";
  if (!events.length) {
    return empty("No event matches", h("p", unfinished || "Values must match exactly. Published events stay for the retention period."));
  }
  const tally = more ? `The newest ${events.length}. Set Until to go further back.` : counted(events.length, "event");
  return [
    h("div.toolbar", h("p.note", { role: "status" }, tally, " ", unfinished)),
    h("div.card.rows", events.map((event) => row(event, events.length === 1))),
  ];
}

export const showEvents = () => load($("#found"), search, results);

$("#search").onsubmit = (event) => {
  event.preventDefault();
  showEvents();
};
