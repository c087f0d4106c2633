// A dsh plugin that runs a list of jobs inside the real runtime and writes one JSON line per job.
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { fileURLToPath } from "node:url";

export const name = "oracle-driver";
export const inject = ["agents", "sessions", "sessionPersistence"];

// The PyPI builds cannot start their migration verifier from a URL, so they resume no older log.
// Passing a path lets dsh's own migration run to the end.
const threads = createRequire(import.meta.url)("node:worker_threads");
const { Worker } = threads;
threads.Worker = function (entry, options) { return new Worker(entry.protocol === "file:" ? fileURLToPath(entry) : entry, options); };
syncBuiltinESMExports();

const plan = JSON.parse(readFileSync(process.env.ORACLE_PLAN, "utf8"));
const agentOptions = { provider: "deepseek-official", model: plan.model };
const report = (row) => appendFileSync(plan.out, JSON.stringify(row) + "\n");
const explain = (error) => [error?.message ?? String(error), error?.cause && explain(error.cause)].filter(Boolean).join(" <- ");
const eventsFrom = (session, first) => Array.from({ length: session.seq - first }, (_, i) => session.eventAt(first + i));

async function say(ctx, agent, text) {
  const first = agent.session.seq;
  agent.followup({ id: randomUUID(), role: "user", content: [{ type: "text", text }], source: { kind: "user" } });
  await agent.whenIdle();
  await ctx.sessions.flush(agent.session);
  return eventsFrom(agent.session, first).findLast((event) => event.type === "turn/end")?.data.reason;
}

// Two copies of dsh-tools make this symbol lookup miss; hiding the symbol causes the same crash.
async function withBrokenScheduler(ctx, run) {
  const tools = ctx.get("tools")[Symbol.for("cordis.original")];
  const key = Object.getOwnPropertySymbols(tools).find((s) => s.description.endsWith("tools.scheduler"));
  const scheduler = tools[key];
  tools[key] = undefined;
  try { return await run(); } finally { tools[key] = scheduler; }
}

async function fork(ctx, parent, sessionId) {
  const events = eventsFrom(parent.session, 0);
  const seed = events.slice(0, events.findLastIndex((event) => event.type === "turn/end") + 1);
  const meta = { cwd: parent.session.header.cwd, parentSession: parent.session.id, isSeeded: true };
  return ctx.agents.create({ sessionId, seed, inheritedEventCount: seed.length, meta, agentOptions });
}

const jobs = {
  async list(ctx) {
    return { listed: (await ctx.sessionPersistence.list()).length };
  },

  async load(ctx, { id }) {
    const store = ctx.sessionPersistence;
    const started = performance.now();
    if (store.open) {
      const handle = await store.open(id, "read");
      try { await handle.read(); } finally { await handle.close(); }
    } else await store.inspect(id);
    return { stage: "loaded", seconds: (performance.now() - started) / 1000 };
  },

  async migrate(ctx, { id }) {
    await (await ctx.sessionPersistence.open(id, "write")).close();
    return { stage: "migrated" };
  },

  // With `history`, the answer holds the messages that the model sees once the turn has run.
  async continue(ctx, { id, history }) {
    const handle = await ctx.agents.resume({ resumeSessionId: id, agentOptions });
    try {
      const reason = await say(ctx, handle.agent, "continue");
      const messages = history ? handle.agent.session.deriveMessages() : undefined;
      if (reason?.kind === "completed") return { stage: "continued", messages };
      return { stage: "stuck", error: reason?.error?.message ?? JSON.stringify(reason) };
    } finally { await handle.dispose(); }
  },

  async record(ctx, { id, resume, steps }) {
    const handles = [await (resume
      ? ctx.agents.resume({ resumeSessionId: id, agentOptions })
      : ctx.agents.create({ sessionId: id, meta: { cwd: process.cwd() }, agentOptions }))];
    const outcomes = [];
    for (const step of steps) {
      const { agent } = handles.at(-1);
      if (step.fork) handles.push(await fork(ctx, agent, step.fork));
      else if (step.command) outcomes.push((await ctx.get("commands").execute(agent, step.command, [], new AbortController().signal))?.result);
      else if (step.break_scheduler) outcomes.push(await withBrokenScheduler(ctx, () => say(ctx, agent, step.say)));
      else {
        if (step.kill_after_ms) setTimeout(() => process.kill(process.pid, "SIGKILL"), step.kill_after_ms);
        if (step.cancel_after_ms) setTimeout(() => agent.cancel({ kind: "user" }), step.cancel_after_ms);
        outcomes.push(await say(ctx, agent, step.say));
      }
      if (step.hold_ms) await new Promise((done) => setTimeout(done, step.hold_ms));
    }
    for (const handle of handles) { await ctx.sessions.flush(handle.agent.session); await handle.dispose(); }
    return { stage: "recorded", outcomes };
  },
};

export function apply(ctx) {
  (async () => {
    await ctx.get("loader")?.await();
    for (const job of plan.jobs) {
      const outcome = await jobs[job.op](ctx, job).catch((error) => ({ stage: "refused", error: explain(error) }));
      report({ op: job.op, id: job.id, ...outcome });
    }
    ctx.get("appExit")(0);
  })();
}
