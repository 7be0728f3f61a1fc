// Charts, subscriptions, topics and sidecars.

import { chart } from "./charts.js";
import { $, h, render } from "./dom.js";
import { clock, count, counted, duration, short } from "./format.js";
import { badge, button, flip, panel, table, time } from "./widgets.js";

const RANGES = { "5 min": 300000, "15 min": 900000, "1 hour": 3600000 };

let range = "15 min";
let pointed = null;

function charts(status, history, redraw) {
  const to = Date.parse(status.at);
  const from = to - RANGES[range];
  const { published, backlog, delayed } = status;
  const now = { time: to, per_second: published.per_second_10s, backlog: backlog.events, ...published.latency };
  const samples = history.map((s) => ({ ...s, time: Date.parse(s.at) })).filter((s) => s.time >= from && s.time < to);
  samples.push({ time: to, per_second: now.per_second, backlog: now.backlog });
  const point = (at) => ((pointed = at), redraw());
  const waiting = backlog.events ? `the oldest for ${duration(backlog.oldest_seconds)}` : "nothing waits to be sent";
  const plans = [
    {
      title: "Rate",
      kind: "rate",
      fields: ["per_second"],
      least: 10,
      format: short,
      describe: (s) => [short(s.per_second), "events/s", `${count(published.total)} published in all`],
    },
    {
      title: "Latency",
      kind: "latency",
      fields: ["median_seconds", "max_seconds"],
      least: 0.02,
      format: duration,
      describe: (s) => [
        duration(s.median_seconds),
        s.max_seconds == null ? "idle" : `median, ${duration(s.max_seconds)} at worst`,
        "from commit to Kafka",
      ],
    },
    {
      title: "Backlog",
      kind: "backlog",
      fields: ["backlog"],
      least: 10,
      format: short,
      describe: (s) => [
        short(s.backlog),
        s.backlog === 1 ? "event" : "events",
        waiting + (delayed.events ? `; ${short(delayed.events)} due later` : ""),
      ],
    },
  ];
  return h("div.charts", plans.map((plan) => chart({ ...plan, now }, { samples, from, to, pointed, point })));
}

function ranges(redraw) {
  const choice = (name) =>
    h("button", { type: "button", "aria-pressed": String(name === range), onclick: () => ((range = name), redraw()) }, name);
  return h("div.segments", { role: "group", "aria-label": "Period" }, Object.keys(RANGES).map(choice));
}

function toggle(paused, about, target) {
  return button(paused ? "Resume" : "Pause", about, () => flip(paused ? "resume" : "pause", target));
}

const figure = (n, kind) => h(`span.${n ? kind : "zero"}`, count(n));
const titled = (name, note) => [h("strong", name), Boolean(note) && h("small", note)];

function subscriptions(rows) {
  const state = (s) => (s.paused ? "paused" : !s.consumers ? "no consumer" : s.trouble ? "in trouble" : "running");
  return table(rows, (s) => s.name, [
    ["Subscription", "name", (s) => titled(s.name, `${s.topics.join(", ")} · ${s.kind}`)],
    ["State", "text", (s) => badge(state(s))],
    ["Lag", "number", (s) => [figure(s.lag, "some"), s.lag_seconds >= 5 && h("small", duration(s.lag_seconds))]],
    ["Rate", "number", (s) => `${short(s.per_second)}/s`],
    ["Handled", "number", (s) => count(s.handled)],
    ["Retrying", "number", (s) => figure(s.waiting, "warn")],
    ["Held", "number", (s) => figure(s.held, "warn")],
    ["Dead", "number", (s) => figure(s.dead, "bad")],
    ["Action", "action", (s) => toggle(s.paused, `subscription ${s.name}`, { subscription: s.name })],
  ]);
}

function topics(status) {
  const holds = new Map(status.holds.map((hold) => [hold.topic, hold]));
  const partitions = new Map(status.topics.map((topic) => [topic.name, topic.partitions]));
  const names = [...new Set([...holds.keys(), ...partitions.keys()])].filter((name) => !/^aftercommit\..*\.canary$/.test(name));
  if (!names.length) return h("p.none", "Topics appear here with their first event.");
  const unheld = status.paused ? "paused" : ["stalled", "stopped"].includes(status.health) ? "waiting" : "flowing";
  const state = (hold) => (!hold ? unheld : hold.paused ? "paused" : `${hold.scope} held`);
  return table(names, (name) => name, [
    ["Topic", "name", titled],
    ["State", "text", (name) => badge(state(holds.get(name)))],
    ["Partitions", "number", (name) => partitions.get(name) ?? "–"],
    ["Parked", "number", (name) => figure(holds.get(name)?.events ?? 0, "warn")],
    ["Action", "action", (name) => toggle(holds.get(name)?.paused, `topic ${name}`, { topic: name })],
  ]);
}

function sidecars(rows) {
  if (!rows.length) return h("p.none", "No sidecar has reported lately.");
  return table(rows, (s) => s.id, [
    ["Host", "name", (s) => titled(s.host, s.reason || `${s.id.slice(0, 8)} · ${s.version}`)],
    ["State", "text", (s) => badge(s.state)],
    ["Started", "number", (s) => time(s.started_at)],
  ]);
}

function reconciles(rows) {
  return table(rows, (r) => r.name, [
    ["Name", "name", (r) => [h("strong", r.name), " ", r.failed && badge("failed")]],
    ["Last run", "number", (r) => time(r.started_at)],
    ["Emitted", "number", (r) => count(r.emitted)],
    ["In all", "number", (r) => count(r.total)],
  ]);
}

function notices(rows) {
  return table(rows, (n) => n.kind + n.subject, [
    ["Notice", "name", (n) => n.message],
    ["When", "number", (n) => time(n.at)],
  ]);
}

// `status` is the last one that the database gave, which is `stale` if it has not answered since.
export function showOverview(status, history, stale) {
  const redraw = () => showOverview(status, history, stale);
  $("#overview").classList.toggle("stale", stale);
  if (!status) return;
  render(
    $("#overview"),
    h("div.toolbar", h("p.note", `${stale ? "Last known, as of" : "Live, as of"} ${clock(status.at)}`), ranges(redraw)),
    charts(status, history, redraw),
    status.subscriptions.length > 0 && panel("Subscriptions", null, subscriptions(status.subscriptions)),
    h(
      "div.pair",
      panel("Topics", button(status.paused ? "Resume all" : "Pause all", "publishing", () => flip(status.paused ? "resume" : "pause", {})), topics(status)),
      panel("Sidecars", h("span.note", counted(status.term, "lease term")), sidecars(status.sidecars)),
      status.reconciles.length > 0 && panel("Reconciles", null, reconciles(status.reconciles)),
      status.notices.length > 0 && panel("Notices", null, notices(status.notices)),
    ),
  );
}
