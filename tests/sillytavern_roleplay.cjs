// Plays a story in SillyTavern's page: with a card, a swipe, and then in a group chat of two characters.
const drive = require("./sillytavern_page.cjs");

drive(async ({ page, replied, say }) => {
  const swipe = async (reply) => {
    await page.click(".last_mes .swipe_right");
    await replied(reply);
    await page.waitForSelector("#send_but"); // It is hidden until the swipe has ended.
  };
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
});
