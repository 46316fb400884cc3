// Who is speaking in a session. Only what is known to be the owner's gets the owner's memory.

// A key with no colon is the main session, or one that the operator has named.
const OWN_SESSION = /^(?:dashboard|cron|explicit):|^[^:]+$/;
const DIRECT_SESSION = /^(?:(?<channel>[^:]+):(?:[^:]+:)?)?(?:direct|dm):(?<peer>[^:]+)$/;
// Of the gateway's own clients, only an admin is the owner. `isAdmin` is what the turn's tools were told.
const GATEWAY_CHANNEL = "webchat";

const plain = (value) => String(value ?? "").trim().toLowerCase();

export function ownAgent(config) {
  const { list = [], entries = {} } = config.agents ?? {};
  const agents = [...list, ...Object.entries(entries).map(([id, entry]) => ({ ...entry, id }))];
  return plain((agents.find((agent) => agent.default) ?? (agents.length === 1 ? agents[0] : {})).id ?? "main");
}

// With no owner named, a channel that lets just one person in is that person's.
function isListed(config, channel, sender) {
  const allowed = config.channels?.[channel]?.allowFrom ?? [];
  const named = config.commands?.ownerAllowFrom ?? [];
  const owners = named.length ? named : allowed.length === 1 ? allowed : [];
  const spelled = owners.map((owner) => plain(owner).replace(/^tg:/, "telegram:"));
  return spelled.some((owner) => owner !== "*" && [sender, `${channel}:${sender}`].includes(owner));
}

export function isOwner(config, context) {
  const [, agent, session] = plain(context.sessionKey).match(/^agent:([^:]+):(.+?)(?::thread:[^:]+)?$/) ?? [];
  const isGlobal = context.sessionKey === "global";
  if ((isGlobal ? plain(context.agentId) : agent) !== ownAgent(config)) return false;
  const isOwnSession = isGlobal || OWN_SESSION.test(session);
  const direct = isOwnSession ? undefined : session.match(DIRECT_SESSION)?.groups;
  if (!isOwnSession && !direct) return false;

  const channel = plain(context.channel ?? context.messageChannel ?? context.messageProvider ?? direct?.channel);
  // What the operator looks up in someone else's session stays in that person's history.
  if (direct && !(context.senderId ?? context.requesterSenderId)) return isListed(config, direct.channel, direct.peer);
  if (context.senderIsOwner) return true;
  if (channel === GATEWAY_CHANNEL) return context.isAdmin === true;
  // By default, every direct message lands in the main session, a guest's too.
  const sender = plain(context.senderId ?? context.requesterSenderId);
  return !sender || isListed(config, channel, sender);
}

export const isIncognito = (context) => /:incognito-/.test(plain(context.sessionKey));

export const isTypedByAPerson = (context) =>
  (context.trigger ?? "user") === "user" && (context.inputProvenance?.kind ?? "external_user") === "external_user";
