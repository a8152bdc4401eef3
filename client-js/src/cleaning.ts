/** Fitting the caller's data to the server's limits, so that one odd value costs no run and no report. */

import { createHash } from "node:crypto";
import type { Warn } from "./warnings.js";

const NAME = 200;
const CONTEXT_KEYS = 256;
const CONTEXT_TEXT = 2000;
const TEXT = 100_000;
const EMBEDDING = 4096;
const ERROR_TEXT = 500;
const AMOUNT = 1e12;

export type Path = readonly string[];
type Scalar = string | number | boolean;

/** What is known of a job before it runs. */
export interface Circumstances {
  /** Flat facts that may decide which path works. */
  context?: Readonly<Record<string, Scalar | bigint | Date | URL | null | undefined>> | undefined;
  /** The request in the user's words. */
  text?: string | undefined;
  /** Your own vector for the request. */
  embedding?: ArrayLike<number> | undefined;
  /** Who the run is for. */
  user?: string | number | undefined;
}

export const CIRCUMSTANCES = ["context", "text", "embedding", "user"] as const;

export const keyOf = (path: Path) => JSON.stringify(path);
export const startsWith = (path: Path, start: Path) => start.every((step, at) => step === path[at]);
export const same = (one: Path, other: Path) => one.length === other.length && startsWith(one, other);
export const digest = (given: string) => createHash("sha256").update(given).digest("hex");

/** The spelling in which the server gives names back. */
export const nfc = (name: string) => name.normalize("NFC");

/** A misspelt term would otherwise be lost in silence, wherever no compiler has seen it. */
export function checkTerms<Terms extends object>(terms: Terms, known: readonly (keyof Terms & string)[]) {
  const unknown = Object.keys(terms).find((term) => !(known as Path).includes(term));
  if (unknown) throw new TypeError(`'${unknown}' is no term here; the terms are ${known.join(", ")}`);
}

export function names(given: unknown, field: string): Path {
  if (Array.isArray(given) && given.every((name) => typeof name === "string")) return given.map(nfc);
  throw new TypeError(`${field} should be a list of step names, such as ["fetch", "parse"], not ${given}`);
}

/** Cutting can leave half of an emoji, which the server refuses. */
const storable = (given: string, limit: number) => given.slice(0, limit).replace(/[\0\p{Cs}]/gu, "\ufffd");

/** The server takes one line as the whole error, so the kind and the message share one. */
export function errorText(given: string): string {
  const start = given.slice(0, 10 * ERROR_TEXT);
  return storable(start.replace(/\s+/g, " ").trim(), ERROR_TEXT);
}

function isName(name: string): boolean {
  return (
    name.trim() !== "" && !/[\p{C}\p{Z}]/u.test(name.replaceAll(" ", "")) && [...nfc(name)].length <= NAME
  );
}

/** One that is not a name becomes a digest, which still tells users or jobs apart. */
export function identifier(given: unknown): string | undefined {
  const name = String(given ?? "");
  if (name.trim() === "") return undefined;
  return isName(name) ? name : digest(name);
}

/** For a URL, where "." and ".." would lead to another route however they were escaped. */
export function segment(name: string, what: string): string {
  if (["", ".", ".."].includes(name)) throw new RangeError(`${what} cannot be empty, '.' or '..'`);
  return encodeURIComponent(name.replace(/\p{Cs}/gu, "\ufffd"));
}

export const escapedTask = (task: string) =>
  encodeURIComponent(storable([...task].slice(0, NAME).join(""), 2 * NAME));

export function amount(given: unknown, field: string, warn: Warn, most = AMOUNT): number | undefined {
  if (typeof given === "number" && given >= 0 && given <= most) return given;
  if (given != null)
    warn(`Trodden left out a report's ${field}, which should be a number from 0 to ${most}.`);
  return undefined;
}

function scalar(value: unknown): Scalar | undefined {
  const plain = value instanceof Date || value instanceof URL ? value.toJSON() : value;
  if (typeof plain === "string") return storable(plain, CONTEXT_TEXT);
  if (typeof plain === "boolean") return plain;
  const number = typeof plain === "bigint" ? Number(plain) : plain;
  return typeof number === "number" && Number.isFinite(number) ? number : undefined;
}

function context(given: object, warn: Warn): Record<string, Scalar> {
  const kept: [string, Scalar][] = [];
  for (const [name, value] of Object.entries(given)) {
    const cleaned = scalar(value);
    if (cleaned !== undefined && isName(name) && kept.length < CONTEXT_KEYS) kept.push([name, cleaned]);
    else if (value != null) {
      const rule = `A context takes up to ${CONTEXT_KEYS} named strings, finite numbers and booleans.`;
      warn(rule, `Trodden left '${name.slice(0, 60)}' out of a context.`);
    }
  }
  return Object.fromEntries(kept);
}

function text(given: unknown, warn: Warn): string | undefined {
  if (typeof given !== "string") {
    warn("Trodden left out a text, which should be a string.");
    return undefined;
  }
  // The server reads both ends of a long one.
  const ends = given.length <= TEXT ? given : given.slice(0, TEXT / 2) + given.slice(-TEXT / 2);
  return storable(ends, TEXT) || undefined;
}

function embedding(given: ArrayLike<number>, warn: Warn): number[] | undefined {
  const numbers = given.length <= EMBEDDING ? Array.from(given) : [];
  if (numbers.length && numbers.every(Number.isFinite)) return numbers;
  warn(`Trodden left out an embedding, which should be 1 to ${EMBEDDING} finite numbers.`);
  return undefined;
}

export function circumstances(given: Circumstances, warn: Warn) {
  return {
    context: given.context == null ? undefined : context(given.context, warn),
    text: given.text == null ? undefined : text(given.text, warn),
    embedding: given.embedding == null ? undefined : embedding(given.embedding, warn),
    user: identifier(given.user),
  };
}
