/** Lets the Python tests drive this client, a line of JSON at a time. See tests/support/typescript.py. */

import { createInterface } from "node:readline";
import { Trodden } from "../src/index.js";

type Fields = ReturnType<typeof JSON.parse>;

const objects: Fields[] = [];
const waiting: { resolve(value: unknown): void; reject(error: unknown): void }[] = [];
/** Of the call under way. A Python exception that only stops the work aborts it. */
let stop = new AbortController();

function lend(_: string, value: Fields): unknown {
  if (value instanceof Error) {
    const { $error, troddenNote: note, name, message, type, status } = value as Fields;
    return $error === undefined ? { $thrown: name, message, type, status } : { $error, note };
  }
  const isLive = value instanceof Trodden || value?.cancel || value?.fail;
  return isLive ? { $object: objects.push(value) - 1 } : value;
}

const send = (message: object) => console.log(JSON.stringify(message, lend));

function restore(_: string, value: Fields): unknown {
  if (value?.$nan) return Number.NaN;
  if (value?.$date) return new Date(value.$date);
  if (value?.$error !== undefined) return Object.assign(new Error(), value);
  if (value?.$function === undefined) return value;
  return (given: unknown) =>
    new Promise((resolve, reject) => {
      waiting.push({ resolve, reject });
      send({ function: value.$function, value: given });
    });
}

function perform(message: Fields): unknown {
  if (message.new) {
    process.env.TRODDEN_KEY = message.key;
    return new Trodden({ ...message.new, onWarning: (warning) => send({ warning }) });
  }
  const target = objects[message.object];
  if (message.get) return target[message.get];
  if (message.set) return Object.assign(target, { [message.set]: message.value });
  if (message.call === "follow") {
    stop = new AbortController();
    message.arguments[3].signal = stop.signal;
  }
  return target[message.call](...message.arguments);
}

createInterface(process.stdin).on("line", async (line) => {
  const message = JSON.parse(line, restore);
  if (message.new || "object" in message) {
    try {
      send({ value: await perform(message) });
    } catch (error) {
      send({ error });
    }
  } else if (message.error) {
    if (message.error.stops) stop.abort(message.error);
    waiting.pop()?.reject(message.error);
  } else waiting.pop()?.resolve(message.value);
});
