// Reading a turn to its end, through dropped connections.

import { parseJson, request } from "../api.js";

const SILENCE = 45_000; // the hub sends a comment every few seconds
const SEND_ATTEMPTS = 4;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const isPassing = ({ status }, turnId) => !status || status >= (turnId ? 500 : 502);

/** The events of one connection. One that falls silent is given up. */
async function* connection(method, path, body, { headers, signal }) {
  const own = new AbortController();
  const response = await request(method, path, body, { headers, signal: AbortSignal.any([signal, own.signal]) });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  while (true) {
    const watchdog = setTimeout(() => own.abort(), SILENCE);
    const { done, value } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    unread += value;
    if (!value.includes("\n")) continue;
    const frames = unread.split("\n\n");
    unread = frames.pop();
    for (const frame of frames) {
      const [name, data] = frame.split("\n");
      if (data) yield [name.slice("event: ".length), parseJson(data.slice("data: ".length))];
    }
  }
}

/**
 * The [name, data] of a turn's events, up to "done". Give `turnId` to read a turn, or `body` and `key` to begin one.
 * After "lost", the turn is told again from its "start".
 */
export async function* turnEvents({ turnId, body, key }, signal) {
  for (let failures = 1; ; failures++) {
    try {
      const events = turnId
        ? connection("GET", `/web/turns/${turnId}`, undefined, { signal })
        : connection("POST", "/web/chat", body, { signal, headers: { "Idempotency-Key": key } });
      for await (const [name, data] of events) {
        if (name === "start") [turnId, failures] = [data.turn_id, 1];
        yield [name, data];
        if (name === "done") return;
      }
    } catch (error) {
      if (signal.aborted) return;
      if (!isPassing(error, turnId) || (!turnId && failures >= SEND_ATTEMPTS)) throw error;
    }
    yield ["lost"];
    await sleep(Math.min(250 * 2 ** failures, 5000));
  }
}
