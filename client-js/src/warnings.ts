const QUIET_MS = 60_000;

/** Each `trouble` is told once a minute, whatever its detail, so that it cannot flood a log. */
export type Warn = (trouble: string, detail?: string) => void;

export function sparing(write: (message: string) => void): Warn {
  const quietUntil = new Map<string, number>();
  return (trouble, detail = "") => {
    if (performance.now() < (quietUntil.get(trouble) ?? 0)) return;
    quietUntil.set(trouble, performance.now() + QUIET_MS);
    write(`${trouble} ${detail}`.trimEnd());
  };
}
