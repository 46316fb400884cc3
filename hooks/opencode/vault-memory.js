// Passes OpenCode's events on to `vault hook opencode`. `vault connect opencode` writes this file.
import { execFile } from "node:child_process";

const { command, env } = { command: ["vault", "hook", "opencode"], env: {} }; // connection
const HOOK_MS = 8_000;
const EDITING_TOOLS = ["edit", "multiedit", "write", "apply_patch", "patch"];
// OpenCode does not say which agent a system prompt is for, and the one that names a session needs no memory.
const FOR_A_TITLE = "You are a title generator";

// Whatever goes wrong, the turn goes on without memory.
const hook = (event, show) =>
  new Promise((resolve) => {
    const options = { timeout: HOOK_MS, env: { ...process.env, ...env }, maxBuffer: 2 ** 24 };
    const child = execFile(command[0], command.slice(1), options, (_, stdout) => resolve(stdout));
    child.stdin.on("error", () => {}).end(JSON.stringify(event));
  })
    .then(JSON.parse)
    .then(({ systemMessage, hookSpecificOutput }) => {
      if (systemMessage) show(systemMessage);
      return hookSpecificOutput.additionalContext;
    })
    .catch(() => undefined);

const quietly =
  (work) =>
  (...given) =>
    work(...given).catch(() => {});

const textOf = (parts) =>
  parts
    .filter((part) => part.type === "text" && !part.synthetic && !part.ignored)
    .map((part) => part.text)
    .join("\n");

// `opencode run` puts quotes round a prompt, which would make it a quotation.
const unquoted = (text) => text.replace(/^"(.*)"\s*$/s, (_, words) => words.replaceAll('\\"', '"'));

export const VaultMemory = async ({ client, directory }) => {
  const scripted = process.argv.slice(2).includes("run");
  const sessions = new Map();
  const summaries = new Set();
  const pending = new Set();
  const show = quietly(async (message) => scripted || client.tui.showToast({ body: { message, variant: "info" } }));

  async function sessionOf(id) {
    if (!sessions.has(id)) {
      const info = (await client.session.get({ path: { id } })).data;
      const who = info?.parentID ? { session_id: info.parentID, agent_id: id } : { session_id: id };
      const send = (name, fields) =>
        hook({ hook_event_name: name, cwd: info?.directory ?? directory, scripted, ...who, ...fields }, show);
      sessions.set(id, { send, start: info?.parentID ? "SubagentStart" : "SessionStart" });
    }
    return sessions.get(id);
  }

  // OpenCode does not store the system prompt, so a resumed or compacted session needs all of it again.
  const openingOf = (session) =>
    (session.opening ??= session.send(session.start, { source: session.isCompacted ? "compact" : "clear" }));

  const follow = quietly(async ({ type, properties: { sessionID: id } }) => {
    if (type === "session.idle") {
      const session = await sessionOf(id);
      const { answer } = session;
      session.answer = undefined;
      await session.send("Stop", { last_assistant_message: answer });
    } else if (type === "session.compacted") {
      const session = await sessionOf(id);
      const messages = (await client.session.messages({ path: { id }, query: { limit: 20 } })).data ?? [];
      const summary = messages.findLast(({ info }) => info.role === "assistant" && info.summary);
      session.opening = undefined;
      session.isCompacted = true;
      await session.send("PreCompact");
      await session.send("PostCompact", { compact_summary: textOf(summary?.parts ?? []) });
    }
  });

  return {
    "chat.message": quietly(async ({ sessionID }, { message, parts }) => {
      const session = await sessionOf(sessionID);
      await openingOf(session);
      const prompt = scripted ? unquoted(textOf(parts)) : textOf(parts);
      const text = await session.send("UserPromptSubmit", { prompt });
      const place = { id: `${parts.at(-1).id}v`, sessionID, messageID: message.id };
      if (text) parts.push({ ...place, type: "text", text, synthetic: true });
    }),
    "experimental.chat.system.transform": quietly(async ({ sessionID }, { system }) => {
      if (!sessionID || system[0]?.startsWith(FOR_A_TITLE)) return;
      const text = await openingOf(await sessionOf(sessionID));
      if (text) system.push(text);
    }),
    // Only a tool's result can carry text to the model.
    "tool.execute.after": quietly(async ({ sessionID, tool, args }, result) => {
      if (!EDITING_TOOLS.includes(tool)) return;
      const text = await (await sessionOf(sessionID)).send("PreToolUse", { tool_name: tool, tool_input: args });
      if (text) result.output += `\n\n${text}`;
    }),
    "experimental.text.complete": quietly(async ({ sessionID, messageID }, { text }) => {
      if (!summaries.has(messageID)) (await sessionOf(sessionID)).answer = text;
    }),
    // OpenCode does not wait for an event's handler, but it does wait for `dispose`.
    event: async ({ event }) => {
      if (event.type === "message.updated" && event.properties.info.summary === true) {
        summaries.add(event.properties.info.id);
      }
      const work = follow(event).finally(() => pending.delete(work));
      pending.add(work);
    },
    dispose: async () => {
      await Promise.all(pending);
      for (const session of sessions.values()) {
        if (session.start === "SessionStart") await session.send("SessionEnd");
      }
    },
  };
};
