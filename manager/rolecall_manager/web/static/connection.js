// Says so, wherever the page is scrolled to, when the server is gone or hangs.

import { draw } from "./dom.js";
import { pause } from "./page.js";
import { notice } from "./widgets.js";

const [PAUSE_MS, PATIENCE_MS] = [2000, 5000];

export async function watchConnection(banner) {
  for (; ; await pause(PAUSE_MS)) {
    if (document.hidden) continue;
    const answers = await fetch("/healthz", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => false);
    const text =
      "The server does not answer, so this page may be out of date. Is `rolecall serve` still running?";
    draw(banner, !answers && notice("bad", text));
  }
}
