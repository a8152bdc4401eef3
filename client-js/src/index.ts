export type { Advice, AdviceTerms, Option, StepReport } from "./advice.js";
export type { Step } from "./attempt.js";
export type { Path } from "./cleaning.js";
export { type Correction, type Declaration, type Outcome, type Settings, Trodden } from "./client.js";
export { Refused, TroddenError, Unavailable } from "./errors.js";
export type { FollowTerms, Result, Tool } from "./following.js";
export type { AskTerms, AttemptTerms, Suggestion } from "./request.js";
export type { Run } from "./run.js";
export type { Tried } from "./tried.js";
