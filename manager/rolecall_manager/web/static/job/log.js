import { h } from "../dom.js";
import { clock, counted, oneLine } from "../format.js";
import { fold, loading, output } from "../widgets.js";
import { nameOf } from "./work.js";

const NEWEST = 300;

function gist({ action, receiver, payload }) {
  if (action === "assign") return `to the ${receiver}, round ${payload.round}`;
  if (action === "reply") return payload.thought || payload.tools.join(", ");
  if (action === "tool") return `${payload.tool} ${payload.subject}${payload.failed ? " (failed)" : ""}`;
  if (payload.reused) return `${payload.command} (an identical run is reused)`;
  if (action === "decide") return payload.text || (payload.approved ? "approved" : "rejected");
  if (action === "recall") return payload.error ?? payload.entries.map((entry) => entry.text).join("; ");
  return (
    ["goal", "summary", "error", "text", "reason", "command", "feedback", "state"]
      .map((name) => payload[name])
      .find(Boolean) ?? ""
  );
}

export function log({ events, opened, toggle }) {
  if (!events.length) return loading();
  const shown = opened.has("log") ? events : events.slice(-NEWEST);
  const line = (event) =>
    fold(
      [
        h("small.wide", clock(event.time)),
        h("span.who", nameOf(event.task ?? "job")),
        h("code", event.action),
        h("span.subject", oneLine(gist(event))),
      ],
      {
        key: event.id,
        ontoggle: ({ target }) => target.open !== opened.has(event.id) && toggle(event.id),
        open: opened.has(event.id),
      },
      opened.has(event.id) && h("div.padded", output(JSON.stringify(event, null, 2))),
    );
  return [
    shown.length < events.length &&
      h(
        "div.actions",
        h(
          "button",
          { onclick: () => toggle("log") },
          `Show ${counted(events.length - NEWEST, "earlier event")}`,
        ),
      ),
    h("section.card.log", shown.map(line)),
  ];
}
