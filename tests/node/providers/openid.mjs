// An OpenID provider whose form takes any name. Everyone is in the groups that GROUPS lists.
import Provider from "oidc-provider";

const { PORT, HUB, GROUPS } = process.env;
const client = { client_id: "trunkline", client_secret: "test", redirect_uris: [`${HUB}/auth/oidc/sso/callback`] };
const claimsOf = (name) => ({ sub: name, email: `${name}@example.com`, email_verified: true, groups: JSON.parse(GROUPS) });

const provider = new Provider(`http://127.0.0.1:${PORT}`, {
  clients: [client],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  findAccount: (_, name) => ({ accountId: name, claims: () => claimsOf(name) }),
  // A client may register itself, and gets a JWT for the resource that it names.
  scopes: ["openid", "offline_access", "mcp"],
  extraTokenClaims: (_, token) => claimsOf(token.accountId),
  features: {
    registration: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }) },
  },
});
// Its sample pages would load a font from the internet.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
});
provider.listen(PORT, "127.0.0.1", () => console.log("listening"));
