// Plays a story in SillyTavern's page: with a card, a swipe, and then in a group chat of two characters.
// Arguments: its URL, and Chromium's path.
const { chromium } = require("playwright-core");

(async () => {
  const [url, executablePath] = process.argv.slice(2);
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-background-networking"];
  const browser = await chromium.launch({ executablePath, args });
  const page = await browser.newPage();
  try {
    page.setDefaultTimeout(30_000);
    const replied = (text) =>
      page.waitForFunction(
        (wanted) => SillyTavern.getContext().chat.at(-1)?.mes === wanted && !document.body.dataset.generating,
        text,
      );
    const say = async (text, reply) => {
      await page.fill("#send_textarea", text);
      await page.click("#send_but");
      await replied(reply);
    };
    const swipe = async (reply) => {
      await page.click(".last_mes .swipe_right");
      await replied(reply);
      await page.waitForSelector("#send_but"); // It is hidden until the swipe has ended.
    };
    await page.goto(url);
    await page.waitForFunction(() => {
      const context = globalThis.SillyTavern?.getContext();
      return context?.characters.length && context.onlineStatus !== "no_connection" && !document.querySelector("#loader");
    });
    await page.evaluate(async () => {
      const { getRequestHeaders, getCharacters } = SillyTavern.getContext();
      const post = (path, body) => fetch(path, { method: "POST", headers: getRequestHeaders(), body: JSON.stringify(body) });
      for (const name of ["Fen", "Oswin"]) {
        await post("/api/characters/create", { ch_name: name, description: `${name} keeps a ferry.`, first_mes: `${name} nods.` });
      }
      // The strategy 1 has every member answer, in order.
      await post("/api/groups/create", { name: "Crew", members: ["Fen.png", "Oswin.png"], activation_strategy: 1 });
      await getCharacters();
    });
    const go = (name) => page.evaluate((to) => SillyTavern.getContext().executeSlashCommandsWithOptions(`/go ${to}`).then(() => {}), name);
    await go("Fen");
    await replied("Fen nods.");
    await say("I take the lantern.", "Mira joins you.");
    await say("We reach Tidewick.", "Mira dies.");
    await swipe("You must find the heron.");
    await go("Crew");
    await replied("Oswin nods.");
    await say("We reach Gullrock.", "You take the net.");
    await swipe("You take the oar.");
    await say("I row.", "Pull harder.");
  } catch (error) {
    console.error(await page.evaluate(() => SillyTavern.getContext().chat.map(({ name, mes }) => `${name}: ${mes}`)));
    throw error;
  } finally {
    await browser.close();
  }
})();
