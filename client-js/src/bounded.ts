export interface Bounds {
  signal?: AbortSignal | undefined;
  timeoutMs?: number | undefined;
}

/** A longer timer would fire at once. */
const LONGEST_MS = 2 ** 31 - 1;

function startTimer(action: () => void, ms: number): NodeJS.Timeout {
  return setTimeout(action, Math.min(ms, LONGEST_MS));
}

/** Rejects as soon as a bound is met, even if the work ignores the signal that it is given. */
export async function bounded<Value>(
  work: (signal: AbortSignal) => Value,
  { signal, timeoutMs }: Bounds,
): Promise<Awaited<Value>> {
  signal?.throwIfAborted();
  const own = new AbortController();
  const stopped = new Promise<never>((_, reject) => {
    own.signal.addEventListener("abort", () => reject(own.signal.reason));
  });
  const passOn = () => own.abort(signal?.reason);
  const expire = () => own.abort(new DOMException(`It took over ${timeoutMs} ms.`, "TimeoutError"));
  const timer = timeoutMs === undefined ? undefined : startTimer(expire, timeoutMs);
  signal?.addEventListener("abort", passOn);
  try {
    return await Promise.race([stopped, (async () => work(own.signal))()]);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", passOn);
  }
}
